#include "driver/replay/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "model/record.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	BLOCK_SIZE = 256 * 1024
};

bool replay_bundle_recognise(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char head[sizeof(REPLAY_BUNDLE_INDEX)];

	return fd >= 0 && pread(fd, head, sizeof(head), 0) == sizeof(head) &&
	       memcmp(head, REPLAY_BUNDLE_INDEX, sizeof(head)) == 0;
}

static bool damaged(ArchiveReader *tar, const char *why, GError **error)
{
	return error_set(error, ERROR_INPUT,
			 "the bundle is damaged: %s\nCopy it again, or make it anew with 'pkgferry bundle'.",
			 archive_error_string(tar) ?: why);
}

static bool next_is(ArchiveReader *tar, const char *name, ArchiveEntry **entry, GError **error)
{
	if (archive_read_next_header(tar, entry) == ARCHIVE_OK &&
	    g_strcmp0(archive_entry_pathname(*entry), name) == 0)
		return true;
	g_autofree char *why = g_strdup_printf("%s is missing or out of place", name);
	return damaged(tar, why, error);
}

static char *read_text(ArchiveReader *tar, const char *name, GError **error)
{
	ArchiveEntry *entry;

	if (!next_is(tar, name, &entry, error))
		return NULL;
	la_int64_t size = CLAMP(archive_entry_size(entry), 0, 2 * RECORD_SIZE_LIMIT);
	g_autofree char *text = g_malloc0(size + 1);
	return archive_read_data(tar, text, size) == size || damaged(tar, "it is cut short", error)
		       ? g_steal_pointer(&text)
		       : NULL;
}

static json_t *read_index(ArchiveReader *tar, GError **error)
{
	g_autofree char *text = read_text(tar, REPLAY_BUNDLE_INDEX, error);
	g_autoptr(json_t) index = text ? json_loads(text, 0, NULL) : NULL;

	if (document_integer(index, "format") > REPLAY_BUNDLE_FORMAT) {
		error_set(error, ERROR_INPUT,
			  "the bundle has format %" G_GINT64_FORMAT
			  ", and this pkgferry reads up to %d\nUpgrade pkgferry.",
			  document_integer(index, "format"), REPLAY_BUNDLE_FORMAT);
		return NULL;
	}
	g_autofree char *seal = text ? read_text(tar, REPLAY_BUNDLE_SEAL, error) : NULL;
	g_autofree char *found = seal ? digest_of_data(text, strlen(text)) : NULL;
	if (!seal || !((index && g_str_equal(found, seal)) ||
		       damaged(tar, "its index does not match its SHA-256", error)))
		return NULL;
	return tree_validate(json_object_get(index, "repositories"), error) ? g_steal_pointer(&index) : NULL;
}

/* `fd` is -1 for a file that the store has: it is still read, so that damage is never overlooked. */
static bool copy_checked(ArchiveReader *tar, const char *sha256, int fd, GError **error)
{
	g_autofree char *block = g_malloc(BLOCK_SIZE);
	g_autoptr(Digest) digest = digest_new();

	for (la_ssize_t size; (size = archive_read_data(tar, block, BLOCK_SIZE)) > 0;) {
		digest_add(digest, block, size);
		if (fd >= 0 && !fd_write_all(fd, block, size))
			return error_set_errno(error, ERROR_HOST, "cannot unpack the bundle into the cache");
		if (!interrupt_check(error))
			return false;
	}
	g_autofree char *found = digest_hex(digest);
	g_autofree char *why = g_strdup_printf(REPLAY_BUNDLE_FILES "%s does not match its SHA-256", sha256);
	return g_str_equal(found, sha256) || damaged(tar, why, error);
}

static bool unpack_file(ArchiveReader *tar, const char *sha256, const char *scratch, GError **error)
{
	g_autofree char *name = g_strconcat(REPLAY_BUNDLE_FILES, sha256, NULL);
	g_autofree char *path = g_build_filename(scratch, "file", NULL);
	ArchiveEntry *entry;

	if (!digest_is_valid(sha256))
		return damaged(tar, "its index names a file wrongly", error);
	if (!next_is(tar, name, &entry, error))
		return false;
	if (store_has(sha256))
		return copy_checked(tar, sha256, -1, error);
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644, error);
	return fd >= 0 && copy_checked(tar, sha256, fd, error) && store_adopt(path, sha256, error);
}

static bool unpack_files(ArchiveReader *tar, const json_t *files, Reporter *reporter, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);
	bool ok = scratch != NULL;

	for (size_t i = 0; ok && i < json_array_size(files); i++) {
		reporter_progress(reporter, "unpacking", i, json_array_size(files));
		ok = unpack_file(tar, json_string_value(json_array_get(files, i)) ?: "", scratch, error);
	}
	reporter_progress(reporter, NULL, 0, 0);
	return ok;
}

static PastBuild *read_bundle(const char *path, Reporter *reporter, GError **error)
{
	g_autoptr(ArchiveReader) tar = archive_read_new();

	archive_read_support_format_tar(tar);
	bool is_open = archive_read_open_filename(tar, path, BLOCK_SIZE) == ARCHIVE_OK ||
		       damaged(tar, "it is no tar file", error);
	g_autoptr(json_t) index = is_open ? read_index(tar, error) : NULL;
	if (!index) {
		g_prefix_error(error, "%s: ", path);
		return NULL;
	}
	g_autoptr(PastBuild) past =
		past_build_new(json_incref(json_object_get(index, "record")), path, reporter, error);
	if (!past)
		return NULL;
	past->repositories = json_incref(json_object_get(index, "repositories"));
	if (unpack_files(tar, json_object_get(index, "files"), reporter, error))
		return g_steal_pointer(&past);
	g_prefix_error(error, "%s: ", path);
	return NULL;
}

PastBuild *replay_bundle_or_record(const char *path, Reporter *reporter, GError **error)
{
	if (replay_bundle_recognise(path))
		return read_bundle(path, reporter, error);
	json_t *record = record_load(path, error);
	return record ? past_build_new(record, path, reporter, error) : NULL;
}
