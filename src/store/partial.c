#include "store/partial.h"

#include <fcntl.h>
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

Partial *partial_new(const char *key, GError **error)
{
	g_autofree char *incoming = store_incoming(error);
	g_autofree char *name = digest_of_data(key, strlen(key));

	if (!incoming)
		return NULL;
	Partial *partial = g_new0(Partial, 1);
	partial->path = g_strdup_printf("%s/%s.part", incoming, name);
	partial->fd = -1;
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
	if (access(partial->path, W_OK) < 0 && errno == EACCES)
		chmod(partial->path, 0644);
	partial->fd = file_open(partial->path, O_RDWR | O_CREAT | O_APPEND, 0644, error);
	return partial->fd >= 0;
}

PartialClaim partial_claim(Partial *partial, GError **error)
{
	struct stat held, named;

	for (;; fd_close(&partial->fd)) {
		if (partial->fd < 0 && !open_file(partial, error))
			return PARTIAL_FAILED;
		if (flock(partial->fd, LOCK_EX | LOCK_NB) < 0 || fstat(partial->fd, &held) < 0) {
			if (errno == EWOULDBLOCK)
				return PARTIAL_BUSY;
			error_set_errno(error, ERROR_HOST, "cannot lock %s", partial->path);
			return PARTIAL_FAILED;
		}
		if (stat(partial->path, &named) == 0 && named.st_ino == held.st_ino)
			break;

		/* The last holder either removed the file or moved it into the store. */
		flock(partial->fd, LOCK_UN);
		if (held.st_nlink > 0 && read_content(partial, NULL)) {
			g_autofree char *sha256 = digest_hex(partial->digest);
			if (store_has(sha256))
				return PARTIAL_COMPLETED;
		}
	}
	g_autofree char *path = version_path(partial);
	partial->version = file_read(path, VERSION_SIZE_LIMIT, NULL, NULL);
	partial->is_ours = true;
	return read_content(partial, error) ? PARTIAL_OURS : PARTIAL_FAILED;
}

bool partial_append(Partial *partial, const void *data, size_t size, GError **error)
{
	if (!fd_write_all(partial->fd, data, size))
		return error_set_errno(error, ERROR_HOST, "cannot write %s", partial->path);
	digest_add(partial->digest, data, size);
	partial->size += size;
	return true;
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
