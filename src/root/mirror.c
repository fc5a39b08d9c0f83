#include "root/mirror.h"

#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/node.h"

#define SEAL_NAME "whole"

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

bool mirror_is_whole(const char *name)
{
	g_autofree char *seal = paths_scratch("mirrors", name, SEAL_NAME, NULL);
	g_autofree char *clone = paths_scratch("mirrors", name, "srcdest", MIRROR_NAME, NULL);

	return file_exists(seal) && file_exists(clone);
}

Mirror *mirror_take(const char *name, const char *url, bool survives_kills, const Identity *identity,
		    Reporter *reporter, GError **error)
{
	g_autofree char *top = paths_scratch("mirrors", name, NULL);
	g_autofree char *lock_path = g_strconcat(top, ".lock", NULL);
	g_autofree char *what = g_strconcat("the mirror of ", url, NULL);
	g_autoptr(Mirror) mirror = g_new(Mirror, 1);

	*mirror = (Mirror){ g_build_filename(top, "srcdest", NULL), g_build_filename(top, SEAL_NAME, NULL),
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

bool mirror_copy(const Mirror *mirror, const char *to, const Identity *identity, GError **error)
{
	g_autofree char *clone = g_build_filename(mirror->folder, MIRROR_NAME, NULL);

	return folder_remove(to, error) &&
	       folder_copy_as(
		       clone, to,
		       &(CopyRules){ identity->builder_uid, identity->builder_gid, identity->root_uid },
		       error);
}
