#include "root/folder_copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

/* `copies` maps the inode of each file with several names to its first copy. */
static bool copy_entry(const char *from, const char *to, GHashTable *copies, GError **error);

static bool copy_children(const char *from, const char *to, GHashTable *copies, GError **error)
{
	g_auto(GStrv) names = folder_list(from);

	if (!folder_make(to, error))
		return false;
	for (char **name = names; *name; name++) {
		g_autofree char *source = g_build_filename(from, *name, NULL);
		g_autofree char *target = g_build_filename(to, *name, NULL);
		if (!copy_entry(source, target, copies, error))
			return false;
	}
	return true;
}

static bool copy_content(const char *from, const char *to, const struct stat *status, GHashTable *copies,
			 GError **error)
{
	if (S_ISDIR(status->st_mode))
		return copy_children(from, to, copies, error);
	if (S_ISREG(status->st_mode))
		return file_copy(from, to, 0600, error);
	g_autofree char *target = S_ISLNK(status->st_mode) ? g_file_read_link(from, NULL) : NULL;
	return (target ? symlink(target, to) : mknod(to, status->st_mode, 0)) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot make %s", to);
}

static bool copy_entry(const char *from, const char *to, GHashTable *copies, GError **error)
{
	struct stat status;

	if (lstat(from, &status) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot read %s", from);
	if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
		gint64 inode = (gint64)status.st_ino;
		const char *first = g_hash_table_lookup(copies, &inode);
		if (first)
			return link(first, to) == 0 ||
			       error_set_errno(error, ERROR_HOST, "cannot make %s", to);
		g_hash_table_insert(copies, g_memdup2(&inode, sizeof(inode)), g_strdup(to));
	}
	if (!copy_content(from, to, &status, copies, error))
		return false;

	/* chown clears setuid bits, so the mode comes after it. */
	const struct timespec times[] = { status.st_atim, status.st_mtim };
	return (lchown(to, status.st_uid, status.st_gid) == 0 &&
		(S_ISLNK(status.st_mode) || chmod(to, status.st_mode & ALLPERMS) == 0) &&
		utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW) == 0) ||
	       error_set_errno(error, ERROR_HOST, "cannot set the owner and mode of %s", to);
}

bool folder_copy(const char *from, const char *to, GError **error)
{
	g_autoptr(GHashTable) copies = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);

	return copy_entry(from, to, copies, error);
}
