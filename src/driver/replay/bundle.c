#include "driver/replay/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "driver/replay/from_site.h"
#include "driver/replay/request.h"
#include "driver/replay/supply.h"
#include "model/record.h"
#include "model/request.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	BLOCK_SIZE = 256 * 1024,
	BUNDLE_FORMAT = 1,
};

#define BUNDLE_INDEX "pkgferry-bundle.json"
#define BUNDLE_SEAL "pkgferry-bundle.sha256"
#define BUNDLE_FILES "files/"

/* Has the job's host pack its mirror of each repository. One that it does not have is added to `lacking`. */
static bool pack_repositories(PastBuild *past, Connection *local, json_t *lacking, GError **error)
{
	if (past->repositories)
		return true;
	past->repositories = json_array();
	files_each(source, record_sources(past->record)) {
		if (!source.commit)
			continue;
		/* From $SRCDEST or a bundle. */
		json_t *brought = tree_find(request_repositories(record_request(past->record)), source.name);
		if (!source.mirror && json_array_append(past->repositories, brought) == 0)
			continue;
		json_t *call = call_new(CALL_PACK, record_job(past->record));
		call_url_set(call, source.url ?: "");
		call_mirror_set(call, source.mirror);
		g_autoptr(json_t) packed =
			connection_call(past->connection ? past->connection : local, call, error);
		if (!packed)
			return false;
		bool is_there = digest_is_valid(call_sha256(packed));
		json_t *clone = file_entry_new(&(File){ .name = source.name,
							.sha256 = is_there ? call_sha256(packed) : NULL,
							.size = call_size(packed) });
		need_kind_set(clone, is_there ? NULL : "clone");
		json_array_append_new(is_there ? past->repositories : lacking, clone);
	}
	return true;
}

/* The digest of each file, with the path that it can be read from. */
static json_t *gather(PastBuild *past, Connection *local, GError **error)
{
	g_autoptr(json_t) clones = json_array();
	g_autoptr(json_t) paths = json_object();

	if (!pack_repositories(past, local, clones, error))
		return NULL;
	g_autoptr(json_t) request = replay_request_pin(past);
	g_autoptr(json_t) needs = supply_list_needs(request);
	g_autoptr(json_t) lacking = supply_host(past, local, request, needs, error);
	if (!lacking)
		return NULL;
	json_array_extend(lacking, clones);
	/* A replay could download these itself, but a bundle must have them. */
	if (!json_array_size(lacking))
		files_each(need, needs)
			if (!store_has(need.sha256))
				json_array_append(lacking, need.document);
	if (json_array_size(lacking)) {
		g_autofree char *list = supply_describe(lacking);
		error_set(error, ERROR_HOST,
			  "the bundle needs what can no longer be had:%s\nMake it where the job ran, or name "
			  "a folder that has these files.",
			  list);
		return NULL;
	}
	files_each(need, needs) {
		g_autofree char *path = store_path(need.sha256);
		json_object_set_new(paths, need.sha256, json_string_nocheck(path));
	}
	/* The results are only for comparing. */
	g_autoptr(json_t) results = record_files(past->record);
	files_each(result, results) {
		g_autofree char *path = past_build_result(past, &result);
		if (path)
			json_object_set_new(paths, result.sha256, json_string_nocheck(path));
		else
			reporter_warn(connection_reporter(local), "%s is gone, and is left out", result.name);
	}
	return g_steal_pointer(&paths);
}

static bool cannot_write(ArchiveWriter *tar, GError **error)
{
	return error_set(error, ERROR_HOST, "cannot write the bundle: %s", g_strerror(archive_errno(tar)));
}

static bool begin_entry(ArchiveWriter *tar, const char *name, int64_t size, GError **error)
{
	g_autoptr(ArchiveEntry) entry = archive_entry_new();

	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, size);
	return archive_write_header(tar, entry) == ARCHIVE_OK || cannot_write(tar, error);
}

static bool write_text(ArchiveWriter *tar, const char *name, const char *text, GError **error)
{
	return begin_entry(tar, name, strlen(text), error) &&
	       (archive_write_data(tar, text, strlen(text)) >= 0 || cannot_write(tar, error));
}

static bool write_file(ArchiveWriter *tar, const char *sha256, const char *path, GError **error)
{
	g_autofree char *name = g_strconcat(BUNDLE_FILES, sha256, NULL);
	g_autofree char *block = g_malloc(BLOCK_SIZE);
	g_autoptr(Digest) digest = digest_new();
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);

	if (fd < 0 || !begin_entry(tar, name, file_size(path), error))
		return false;
	for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, block, BLOCK_SIZE))) > 0;) {
		digest_add(digest, block, size);
		if (archive_write_data(tar, block, size) < 0)
			return cannot_write(tar, error);
		if (interrupt_is_pending())
			return error_set(error, ERROR_INTERRUPTED, "interrupted; no bundle was written");
	}
	g_autofree char *found = digest_hex(digest);
	if (g_str_equal(found, sha256))
		return true;
	store_verify(sha256);
	return error_set(error, ERROR_HOST,
			 "%s is corrupt\nRun the command again, which gets it anew if it can.", path);
}

static bool write_tar(const PastBuild *past, json_t *paths, int fd, Reporter *reporter, GError **error)
{
	g_autoptr(ArchiveWriter) tar = archive_write_new();
	g_auto(GStrv) digests = document_sorted_keys(paths);
	g_autoptr(json_t) index =
		json_pack("{si sO sO so}", "format", BUNDLE_FORMAT, "record", past->record, "repositories",
			  past->repositories, "files", document_new_strings((const char *const *)digests));
	g_autofree char *text = json_dumps(index, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
	g_autofree char *seal = digest_of_data(text, strlen(text));

	archive_write_set_format_gnutar(tar);
	archive_write_set_bytes_per_block(tar, 0);
	if (archive_write_open_fd(tar, fd) != ARCHIVE_OK)
		return cannot_write(tar, error);
	if (!write_text(tar, BUNDLE_INDEX, text, error) || !write_text(tar, BUNDLE_SEAL, seal, error))
		return false;
	for (int i = 0; digests[i]; i++) {
		reporter_progress(reporter, "packing", i, json_object_size(paths));
		if (!write_file(tar, digests[i], document_text(paths, digests[i]), error))
			return false;
	}
	reporter_progress(reporter, NULL, 0, 0);
	return (archive_write_close(tar) == ARCHIVE_OK || cannot_write(tar, error)) &&
	       (fsync(fd) == 0 || error_set_errno(error, ERROR_HOST, "cannot write the bundle"));
}

int replay_bundle_write(PastBuild *past, Connection *local, const char *path, GError **error)
{
	g_autofree char *partial = g_strconcat(path, ".XXXXXX.part", NULL);
	g_auto(Fd) fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);

	if (fd < 0) {
		error_set_errno(error, ERROR_INPUT, "cannot write %s", path);
		return -1;
	}
	g_autoptr(json_t) paths = gather(past, local, error);
	if (paths && write_tar(past, paths, fd, connection_reporter(local), error) &&
	    file_rename(partial, path, error))
		return (int)json_object_size(paths);
	unlink(partial);
	return -1;
}

bool replay_bundle_recognise(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char head[sizeof(BUNDLE_INDEX)];

	return fd >= 0 && pread(fd, head, sizeof(head), 0) == sizeof(head) &&
	       memcmp(head, BUNDLE_INDEX, sizeof(head)) == 0;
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
	g_autofree char *text = read_text(tar, BUNDLE_INDEX, error);
	g_autoptr(json_t) index = text ? json_loads(text, 0, NULL) : NULL;

	if (document_integer(index, "format") > BUNDLE_FORMAT) {
		error_set(error, ERROR_INPUT,
			  "the bundle has format %" G_GINT64_FORMAT
			  ", and this pkgferry reads up to %d\nUpgrade pkgferry.",
			  document_integer(index, "format"), BUNDLE_FORMAT);
		return NULL;
	}
	g_autofree char *seal = text ? read_text(tar, BUNDLE_SEAL, error) : NULL;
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
	g_autofree char *why = g_strdup_printf(BUNDLE_FILES "%s does not match its SHA-256", sha256);
	return g_str_equal(found, sha256) || damaged(tar, why, error);
}

static bool unpack_file(ArchiveReader *tar, const char *sha256, const char *scratch, GError **error)
{
	g_autofree char *name = g_strconcat(BUNDLE_FILES, sha256, NULL);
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
	json_t *record = site_record_load(path, reporter, error);
	return record ? past_build_new(record, path, reporter, error) : NULL;
}
