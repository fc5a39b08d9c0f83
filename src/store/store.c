#include "store/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/hold.h"
#include "base/paths.h"

enum {
	ALWAYS_HASH_BELOW = 16 * 1024 * 1024
};

/* A file's time is set from its digest and size. A write or a cut then shows without reading it. */
static struct timespec seal_time(const char *sha256, off_t size)
{
	return (struct timespec){ .tv_sec = (g_str_hash(sha256) + size) % 1000000000 };
}

/* gc looks at a file's time and removes it under the file's lock, so it either sees this use or is seen. */
static bool mark_used(const char *path)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };

	hold_start();
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		TEMP_FAILURE_RETRY(flock(fd, LOCK_SH));
	return utimensat(AT_FDCWD, path, times, 0) == 0;
}

static bool seal(const char *path, const char *sha256)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW }, seal_time(sha256, file_size(path)) };

	return utimensat(AT_FDCWD, path, times, 0) == 0;
}

char *store_path(const char *sha256)
{
	const char prefix[] = { sha256[0], sha256[1], '\0' };

	return paths_cache("store", prefix, sha256, NULL);
}

char *store_incoming(GError **error)
{
	g_autofree char *folder = paths_cache("incoming", NULL);

	hold_start();
	return folder_make(folder, error) ? g_steal_pointer(&folder) : NULL;
}

bool store_verify(const char *sha256)
{
	g_autofree char *path = store_path(sha256);
	g_autofree char *found = mark_used(path) ? digest_of_file(path, NULL) : NULL;

	if (!found)
		return false;
	if (g_str_equal(found, sha256))
		return seal(path, sha256);
	unlink(path);
	return false;
}

static bool check(const char *sha256, off_t hash_below)
{
	g_autofree char *path = store_path(sha256);
	struct stat status;

	if (!mark_used(path) || stat(path, &status) < 0)
		return false;
	if (status.st_size < hash_below || status.st_mtime != seal_time(sha256, status.st_size).tv_sec)
		return store_verify(sha256);
	return true;
}

bool store_has(const char *sha256)
{
	return check(sha256, ALWAYS_HASH_BELOW);
}

bool store_has_sealed(const char *sha256)
{
	return check(sha256, 0);
}

bool store_adopt(const char *path, const char *sha256, GError **error)
{
	g_autofree char *target = store_path(sha256);
	g_autofree char *folder = g_path_get_dirname(target);

	if (chmod(path, 0444) < 0 || !seal(path, sha256))
		return error_set_errno(error, ERROR_HOST, "cannot store %s", path);
	return folder_make(folder, error) && file_rename(path, target, error);
}

Scratch *store_scratch(GError **error)
{
	g_autofree char *incoming = store_incoming(error);

	return incoming ? scratch_new(incoming, error) : NULL;
}

char *store_add_file(const char *path, GError **error)
{
	g_autofree char *sha256 = digest_of_file(path, error);

	if (!sha256 || store_has(sha256))
		return g_steal_pointer(&sha256);
	g_autoptr(Scratch) scratch = store_scratch(error);
	if (!scratch)
		return NULL;

	/* The copy is hashed anew, in case the original changed meanwhile. */
	g_autofree char *copy = g_build_filename(scratch, "file", NULL);
	g_autofree char *copied = file_copy(path, copy, 0644, error) ? digest_of_file(copy, error) : NULL;
	return copied && store_adopt(copy, copied, error) ? g_steal_pointer(&copied) : NULL;
}

char *store_add_data(const void *data, size_t size, GError **error)
{
	g_autofree char *sha256 = digest_of_data(data, size);

	if (store_has(sha256))
		return g_steal_pointer(&sha256);
	g_autoptr(Scratch) scratch = store_scratch(error);
	if (!scratch)
		return NULL;
	g_autofree char *path = g_build_filename(scratch, "file", NULL);
	if (!file_write(path, data, size, 0644, error) || !store_adopt(path, sha256, error))
		return NULL;
	return g_steal_pointer(&sha256);
}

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
