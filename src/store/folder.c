#include "store/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/archives.h"
#include "base/child.h"
#include "base/digest.h"
#include "store/store.h"

static bool copy_content(ArchiveWriter *tar, const char *path)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	char block[64 * 1024];
	ssize_t size = -1;

	while (fd >= 0 && (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0)
		if (archive_write_data(tar, block, size) != size)
			return false;
	return size == 0;
}

static bool pack(ArchiveWriter *tar, const char *parent, const char *name)
{
	g_autofree char *path = g_build_filename(parent, name, NULL);
	g_autofree char *target = g_file_read_link(path, NULL);
	g_autoptr(ArchiveEntry) entry = archive_entry_new();
	struct stat status;

	if (lstat(path, &status) < 0)
		return false;
	archive_entry_copy_pathname(entry, name);
	archive_entry_copy_symlink(entry, target);
	archive_entry_set_mode(entry, status.st_mode);
	archive_entry_set_size(entry, S_ISREG(status.st_mode) ? status.st_size : 0);
	if (archive_write_header(tar, entry) < ARCHIVE_WARN)
		return false;
	if (!S_ISDIR(status.st_mode))
		return !S_ISREG(status.st_mode) || copy_content(tar, path);

	g_auto(GStrv) children = folder_list(path);
	qsort(children, g_strv_length(children), sizeof(*children), strings_compare);
	for (char **child = children; *child; child++) {
		g_autofree char *below = g_build_filename(name, *child, NULL);
		if (!pack(tar, parent, below))
			return false;
	}
	return true;
}

char *store_add_folder(const char *parent, const char *name, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);
	g_autoptr(ArchiveWriter) tar = archive_write_new();

	if (!scratch)
		return NULL;
	g_autofree char *path = g_build_filename(scratch, "folder.tar", NULL);
	archive_write_set_format_gnutar(tar);
	if (archive_write_open_filename(tar, path) != ARCHIVE_OK || !pack(tar, parent, name) ||
	    archive_write_close(tar) != ARCHIVE_OK) {
		error_set_errno(error, ERROR_HOST, "cannot pack %s/%s", parent, name);
		return NULL;
	}
	g_autofree char *sha256 = digest_of_file(path, error);
	return sha256 && store_adopt(path, sha256, error) ? g_steal_pointer(&sha256) : NULL;
}
