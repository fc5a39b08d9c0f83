#include "root/metadata.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

static bool copy_data(struct archive *from, struct archive *to)
{
	char block[16 * 1024];
	la_ssize_t count;

	while ((count = archive_read_data(from, block, sizeof(block))) > 0)
		if (archive_write_data(to, block, count) != count)
			return false;
	return count == 0;
}

static bool copy_entries(struct archive *from, struct archive *to)
{
	struct archive_entry *entry;
	bool has_list = false, has_description = false;
	int status;

	while ((status = archive_read_next_header(from, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN) {
		const char *name = archive_entry_pathname(entry);
		bool is_metadata = name && name[0] == '.' && !strchr(name, '/');

		/* libalpm takes the list of files from .MTREE, and without one from the headers. */
		if (!is_metadata && has_list && has_description)
			return true;
		has_list |= g_strcmp0(name, ".MTREE") == 0;
		has_description |= g_strcmp0(name, ".PKGINFO") == 0;
		if (!is_metadata) {
			archive_entry_set_size(entry, 0);
			archive_entry_sparse_clear(entry);
		}
		if (archive_write_header(to, entry) < ARCHIVE_WARN || (is_metadata && !copy_data(from, to)))
			return false;
	}
	return status == ARCHIVE_EOF;
}

bool metadata_extract(const char *package, const char *output, GError **error)
{
	struct archive *from = archive_read_new();
	struct archive *to = archive_write_new();

	archive_read_support_filter_all(from);
	archive_read_support_format_tar(from);
	archive_write_set_format_pax_restricted(to);
	bool ok = archive_read_open_filename(from, package, 64 * 1024) == ARCHIVE_OK &&
		  archive_write_open_filename(to, output) == ARCHIVE_OK && copy_entries(from, to) &&
		  archive_write_close(to) == ARCHIVE_OK;
	if (!ok)
		error_set(error, ERROR_HOST, "cannot copy the metadata of %s: %s", package,
			  archive_error_string(archive_errno(to) ? to : from));
	archive_read_free(from);
	archive_write_free(to);
	return ok;
}
