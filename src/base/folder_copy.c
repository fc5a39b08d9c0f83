#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

typedef struct {
	const CopyRules *rules;	  /* NULL for an exact copy */
	GHashTable *first_copies; /* by inode, of the files that have several names */
} Copier;

static bool copy_entry(const char *from, const char *to, const Copier *copier, GError **error);

static bool copy_children(const char *from, const char *to, const Copier *copier, GError **error)
{
	g_auto(GStrv) names = folder_list(from);

	if (!folder_make(to, error))
		return false;
	for (char **name = names; *name; name++) {
		g_autofree char *source = g_build_filename(from, *name, NULL);
		g_autofree char *target = g_build_filename(to, *name, NULL);
		if (!copy_entry(source, target, copier, error))
			return false;
	}
	return true;
}

static bool copy_content(const char *from, const char *to, const struct stat *status, const Copier *copier,
			 GError **error)
{
	if (S_ISDIR(status->st_mode))
		return copy_children(from, to, copier, error);
	if (S_ISREG(status->st_mode))
		return file_copy(from, to, copier->rules ? status->st_mode & ACCESSPERMS : 0600, error);
	g_autofree char *target = S_ISLNK(status->st_mode) ? g_file_read_link(from, NULL) : NULL;
	return (target ? symlink(target, to) : mknod(to, status->st_mode, 0)) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot make %s", to);
}

static bool copy_exactly(const char *from, const char *to, const struct stat *status, const Copier *copier,
			 GError **error)
{
	if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
		gint64 inode = (gint64)status->st_ino;
		const char *first = g_hash_table_lookup(copier->first_copies, &inode);
		if (first)
			return link(first, to) == 0 ||
			       error_set_errno(error, ERROR_HOST, "cannot make %s", to);
		g_hash_table_insert(copier->first_copies, g_memdup2(&inode, sizeof(inode)), g_strdup(to));
	}
	if (!copy_content(from, to, status, copier, error))
		return false;

	/* chown clears setuid bits, so the mode comes after it. */
	const struct timespec times[] = { status->st_atim, status->st_mtim };
	return (lchown(to, status->st_uid, status->st_gid) == 0 &&
		(S_ISLNK(status->st_mode) || chmod(to, status->st_mode & ALLPERMS) == 0) &&
		utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW) == 0) ||
	       error_set_errno(error, ERROR_HOST, "cannot set the owner and mode of %s", to);
}

static bool copy_entry(const char *from, const char *to, const Copier *copier, GError **error)
{
	const CopyRules *rules = copier->rules;
	struct stat status;

	if (fstatat(AT_FDCWD, from, &status, rules && rules->follows_links ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot read %s", from);
	if (!rules)
		return copy_exactly(from, to, &status, copier, error);
	/* The new owner cannot change such a file: it is another's, and nobody may write to it. */
	if (status.st_mode == (S_IFREG | 0444) && status.st_uid == rules->lender && link(from, to) == 0)
		return true;
	return copy_content(from, to, &status, copier, error) &&
	       (lchown(to, rules->owner, rules->group) == 0 ||
		error_set_errno(error, ERROR_HOST, "cannot set the owner of %s", to));
}

bool folder_copy(const char *from, const char *to, GError **error)
{
	g_autoptr(GHashTable) first_copies =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);

	return copy_entry(from, to, &(Copier){ NULL, first_copies }, error);
}

bool folder_copy_as(const char *from, const char *to, const CopyRules *rules, GError **error)
{
	return copy_entry(from, to, &(Copier){ rules }, error);
}
