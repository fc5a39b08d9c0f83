#include "store/partial.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "store/store.h"

enum {
	VERSION_SIZE_LIMIT = 64 * 1024
};

static char *version_path(const Partial *partial)
{
	return g_strconcat(partial->path, ".version", NULL);
}

static void forget_version(Partial *partial)
{
	g_autofree char *path = version_path(partial);

	unlink(path);
	g_clear_pointer(&partial->version, g_free);
}

Partial *partial_new(const char *path)
{
	return g_memdup2(&(Partial){ g_strdup(path), -1 }, sizeof(Partial));
}

Partial *partial_new_download(const char *key, GError **error)
{
	g_autofree char *incoming = store_incoming(error);
	g_autofree char *name = digest_of_data(key, strlen(key));

	if (!incoming)
		return NULL;
	g_autofree char *path = g_strdup_printf("%s/%s.part", incoming, name);
	Partial *partial = partial_new(path);
	partial->is_download = true;
	return partial;
}

void partial_free(Partial *partial)
{
	if (partial->is_ours && partial->size == 0) {
		forget_version(partial);
		unlink(partial->path);
	}
	fd_close(&partial->fd);
	g_clear_pointer(&partial->digest, digest_free);
	g_free(partial->version);
	g_free(partial->path);
	g_free(partial);
}

static void reset_digest(Partial *partial)
{
	g_clear_pointer(&partial->digest, digest_free);
	partial->digest = digest_new();
}

static bool read_content(Partial *partial, GError **error)
{
	reset_digest(partial);
	partial->size = digest_add_fd(partial->digest, partial->fd, 0, -1);
	return partial->size >= 0 || error_set_errno(error, ERROR_HOST, "cannot read %s", partial->path);
}

static bool open_file(Partial *partial, GError **error)
{
	/* A process that was killed on the way into the store left it read-only. */
	if (partial->is_download && access(partial->path, W_OK) < 0 && errno == EACCES)
		chmod(partial->path, 0644);
	partial->fd = file_open(partial->path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW, 0666, error);
	return partial->fd >= 0;
}

PartialClaim partial_claim(Partial *partial, GError **error)
{
	struct stat held, named;

	for (;; fd_close(&partial->fd)) {
		if (partial->fd < 0 && !open_file(partial, error))
			return PARTIAL_FAILED;
		bool is_locked = flock(partial->fd, LOCK_EX | LOCK_NB) == 0;
		if (!is_locked && errno == EWOULDBLOCK)
			return PARTIAL_BUSY;
		/* The cache must have locks. A user's output folder need not. */
		if ((!is_locked && partial->is_download) || fstat(partial->fd, &held) < 0) {
			error_set_errno(error, ERROR_HOST, "cannot lock %s", partial->path);
			return PARTIAL_FAILED;
		}
		if (stat(partial->path, &named) == 0 && named.st_ino == held.st_ino)
			break;

		/* The last holder either removed the file or moved it to its place. */
		flock(partial->fd, LOCK_UN);
		if (partial->is_download && held.st_nlink > 0 && read_content(partial, NULL)) {
			g_autofree char *sha256 = digest_hex(partial->digest);
			if (store_has(sha256))
				return PARTIAL_COMPLETED;
		}
	}
	g_autofree char *path = version_path(partial);
	partial->version = partial->is_download ? file_read(path, VERSION_SIZE_LIMIT, NULL, NULL) : NULL;
	partial->is_ours = true;
	return read_content(partial, error) ? PARTIAL_OURS : PARTIAL_FAILED;
}

bool partial_take_over(Partial *partial, const char *earlier, int64_t size, GError **error)
{
	g_auto(Fd) source = earlier ? open(earlier, O_RDWR | O_CLOEXEC) : -1;

	if (source >= 0 && flock(source, LOCK_EX | LOCK_NB) == 0 && rename(earlier, partial->path) == 0)
		partial->fd = g_steal_fd(&source);
	else if ((partial->fd = file_open(partial->path, O_RDWR | O_CREAT | O_TRUNC, 0644, error)) < 0)
		return false;
	flock(partial->fd, LOCK_EX | LOCK_NB);
	partial->is_ours = true;
	if ((source >= 0 && !fd_copy(source, partial->fd, size)) || ftruncate(partial->fd, size) < 0 ||
	    fcntl(partial->fd, F_SETFL, O_APPEND) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot write %s", partial->path);
	return read_content(partial, error);
}

bool partial_append(Partial *partial, const void *data, size_t size)
{
	if (!fd_write_all(partial->fd, data, size))
		return false;
	digest_add(partial->digest, data, size);
	partial->size += size;
	return true;
}

bool partial_matches(const Partial *partial, const char *sha256)
{
	g_autofree char *found = digest_hex(partial->digest);

	return g_str_equal(found, sha256);
}

bool partial_restart(Partial *partial, const char *version, GError **error)
{
	g_autofree char *path = version_path(partial);

	if (partial->size > 0 && ftruncate(partial->fd, 0) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot write %s", partial->path);
	partial->size = 0;
	reset_digest(partial);
	forget_version(partial);
	partial->version = g_strdup(version);
	return !version || file_write(path, version, -1, 0644, error);
}

bool partial_store(Partial *partial, GError **error)
{
	g_autofree char *sha256 = digest_hex(partial->digest);

	forget_version(partial);
	partial->is_ours = false;
	bool is_stored = store_adopt(partial->path, sha256, error);
	fd_close(&partial->fd);
	return is_stored;
}

bool partial_rename(Partial *partial, const char *path, GError **error)
{
	partial->is_ours = !file_rename(partial->path, path, error);
	return !partial->is_ours;
}
