#include "root/mirror.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"

void mirror_free(Mirror *mirror)
{
	fd_close(&mirror->lock);
	g_free(mirror->folder);
	g_free(mirror->seal);
	g_free(mirror);
}

char *mirror_name(const char *protocol, const char *url, const Identity *identity)
{
	g_autofree char *key = g_strdup_printf("%s %s %u", protocol, url, identity->root_uid);

	return digest_of_data(key, strlen(key));
}

Mirror *mirror_take(const char *name, const char *url, bool survives_kills, const Identity *identity,
		    Reporter *reporter, GError **error)
{

	g_autofree char *top = paths_cache("mirrors", name, NULL);
	g_autofree char *lock_path = g_strconcat(top, ".lock", NULL);
	g_autofree char *what = g_strconcat("the mirror of ", url, NULL);
	g_autoptr(Mirror) mirror = g_new(Mirror, 1);

	*mirror = (Mirror){ g_build_filename(top, "srcdest", NULL), g_build_filename(top, "whole", NULL),
			    lock_take(lock_path, LOCK_EXCLUSIVE, what, reporter, error) };
	if (mirror->lock < 0 || (!file_exists(mirror->seal) && !folder_remove(top, error)) ||
	    !folder_make(mirror->folder, error))
		return NULL;
	if (chown(mirror->folder, identity->root_uid, identity->root_gid) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot set the owner of %s", mirror->folder);
		return NULL;
	}
	return survives_kills || folder_remove(mirror->seal, error) ? g_steal_pointer(&mirror) : NULL;
}

/* Writing it anew also tells gc that the mirror was used. */
bool mirror_seal(const Mirror *mirror, GError **error)
{
	return file_write(mirror->seal, "", 0, 0644, error);
}

/* The builder cannot change such a file: it is not the builder's, and nobody else may write to it. */
static bool can_share(const struct stat *status, const Identity *identity)
{
	return S_ISREG(status->st_mode) && status->st_uid == identity->root_uid &&
	       (status->st_mode & ALLPERMS) == 0444;
}

static bool copy_entry(const char *from, const char *to, const Identity *identity, GError **error);

static bool copy_folder(const char *from, const char *to, const Identity *identity, GError **error)
{
	g_auto(GStrv) names = folder_list(from);

	if (!folder_make(to, error))
		return false;
	for (char **name = names; *name; name++) {
		g_autofree char *source = g_build_filename(from, *name, NULL);
		g_autofree char *target = g_build_filename(to, *name, NULL);
		if (!copy_entry(source, target, identity, error))
			return false;
	}
	return true;
}

static bool copy_link(const char *from, const char *to, GError **error)
{
	g_autofree char *target = g_file_read_link(from, error);

	return target &&
	       (symlink(target, to) == 0 || error_set_errno(error, ERROR_HOST, "cannot make %s", to));
}

static bool copy_entry(const char *from, const char *to, const Identity *identity, GError **error)
{
	struct stat status;
	bool ok;

	if (lstat(from, &status) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot read %s", from);
	if (can_share(&status, identity) && link(from, to) == 0)
		return true;
	if (S_ISDIR(status.st_mode))
		ok = copy_folder(from, to, identity, error);
	else if (S_ISREG(status.st_mode))
		ok = file_copy(from, to, status.st_mode & ACCESSPERMS, error);
	else
		ok = copy_link(from, to, error);
	return ok && (lchown(to, identity->builder_uid, identity->builder_gid) == 0 ||
		      error_set_errno(error, ERROR_HOST, "cannot set the owner of %s", to));
}

bool mirror_copy(const Mirror *mirror, const char *to, const Identity *identity, GError **error)
{
	g_autofree char *clone = g_build_filename(mirror->folder, MIRROR_NAME, NULL);

	return folder_remove(to, error) && copy_entry(clone, to, identity, error);
}
