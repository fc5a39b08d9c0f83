#include "store/alias.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "store/store.h"

static char *alias_path(const char *alias)
{
	g_autofree char *name = digest_of_data(alias, strlen(alias));

	return paths_cache("aliases", name, NULL);
}

bool alias_set(const char *alias, const char *sha256, GError **error)
{
	g_autofree char *path = alias_path(alias);
	g_autofree char *folder = g_path_get_dirname(path);

	return folder_make(folder, error) && file_write(path, sha256, -1, 0644, error);
}

void alias_remove(const char *alias)
{
	g_autofree char *path = alias_path(alias);

	folder_remove(path, NULL);
}

char *alias_find(const char *alias)
{
	g_autofree char *path = alias_path(alias);
	g_autofree char *sha256 = file_read(path, 64, NULL, NULL);

	/* gc goes by this time. */
	utimensat(AT_FDCWD, path, NULL, 0);
	return digest_is_valid(sha256) && store_has(sha256) ? g_steal_pointer(&sha256) : NULL;
}
