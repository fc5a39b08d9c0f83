#include "inspect/package_diff.h"

#include <string.h>

#include "base/archives.h"
#include "base/digest.h"
#include "model/compare.h"

enum {
	BLOCK_SIZE = 128 * 1024
};

static bool cannot_read(ArchiveReader *archive, const char *path, GError **error)
{
	const char *why = archive_error_string(archive);

	return error_set(error, ERROR_INPUT, "cannot read the package %s: %s", path,
			 why ? why : "it is cut short");
}

static ArchiveReader *open_package(const char *path, GError **error)
{
	g_autoptr(ArchiveReader) archive = archive_read_new();

	if (tar_open(archive, path))
		return g_steal_pointer(&archive);
	cannot_read(archive, path, error);
	return NULL;
}

/* "DIGEST MODE OWNER GROUP TIME", or NULL if the data cannot be read. */
static json_t *describe_member(ArchiveReader *archive, ArchiveEntry *entry)
{
	g_autoptr(Digest) digest = digest_new();
	g_autofree char *block = g_malloc(BLOCK_SIZE);
	la_ssize_t size;

	digest_add_field(digest, archive_entry_symlink(entry));
	digest_add_field(digest, archive_entry_hardlink(entry));
	while ((size = archive_read_data(archive, block, BLOCK_SIZE)) > 0)
		digest_add(digest, block, size);
	g_autofree char *content = digest_hex(digest);
	return size < 0 ? NULL
			: json_sprintf("%s %o %lld %lld %lld", content, archive_entry_mode(entry),
				       (long long)archive_entry_uid(entry),
				       (long long)archive_entry_gid(entry),
				       (long long)archive_entry_mtime(entry));
}

static json_t *list_members(const char *path, GError **error)
{
	g_autoptr(ArchiveReader) archive = open_package(path, error);
	g_autoptr(json_t) members = json_object();
	ArchiveEntry *entry;
	int status;

	if (!archive)
		return NULL;
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN) {
		g_autofree char *name = g_utf8_make_valid(archive_entry_pathname(entry) ?: "", -1);
		if (json_object_set_new(members, name, describe_member(archive, entry)) != 0)
			break;
	}
	return status == ARCHIVE_EOF || cannot_read(archive, path, error) ? g_steal_pointer(&members) : NULL;
}

json_t *package_diff(const char *old, const char *new, GError **error)
{
	g_autoptr(json_t) before = list_members(old, error);
	g_autoptr(json_t) after = before ? list_members(new, error) : NULL;
	g_autoptr(json_t) changes = json_array();

	if (!after)
		return NULL;
	json_t *files = json_array();
	changes_add(changes, "file", before, after);
	document_each(change, changes) {
		const char *was = change_old(change);
		const char *is = change_new(change);
		const char *what = !was					      ? "added"
				   : !is				      ? "removed"
				   : strncmp(was, is, strcspn(was, " ")) == 0 ? "metadata"
									      : "content";
		json_array_append_new(files,
				      json_pack("{ss ss}", "path", change_name(change), "change", what));
	}
	return files;
}

char *package_read_member(const char *path, const char *member, size_t limit, GError **error)
{
	g_autoptr(ArchiveReader) archive = open_package(path, error);
	ArchiveEntry *entry;
	int status;

	if (!archive)
		return NULL;
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN) {
		la_int64_t size = archive_entry_size(entry);
		if (g_strcmp0(archive_entry_pathname(entry), member) != 0 || (uint64_t)size > limit)
			continue;
		g_autofree char *text = g_malloc0(size + 1);
		if (archive_read_data(archive, text, size) == size)
			return g_steal_pointer(&text);
		break;
	}
	if (status == ARCHIVE_EOF)
		error_set(error, ERROR_INPUT, "%s has no %s of up to %zu KiB", path, member, limit >> 10);
	else
		cannot_read(archive, path, error);
	return NULL;
}
