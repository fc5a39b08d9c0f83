#include "base/lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

#define HOLDER_VARIABLE "PKGFERRY_LOCK_HOLDER"

void lock_set_holder(const char *name)
{
	g_setenv(HOLDER_VARIABLE, name, TRUE);
}

static int open_lock(const char *path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path);

	return folder_make(folder, error) ? file_open(path, O_RDWR | O_CREAT, 0644, error) : -1;
}

/* The name is a courtesy, so a full disk does not fail the lock. */
static void sign(int fd)
{
	const char *holder = g_getenv(HOLDER_VARIABLE);
	g_autofree char *name = g_strdup_printf("%s (pid %d)", holder ? holder : "pkgferry", getpid());

	fd_write_all(fd, name, strlen(name) + 1);
}

/* gc may have removed the file while we waited for it. Opening the path makes NFS look again. */
static bool is_at(int fd, const char *path)
{
	g_auto(Fd) named = open(path, O_RDONLY | O_CLOEXEC);
	struct stat ours, theirs;

	if (named < 0)
		return errno != ENOENT && errno != ESTALE;
	return fstat(fd, &ours) == 0 && fstat(named, &theirs) == 0 && ours.st_ino == theirs.st_ino;
}

static bool await_lock(int fd, LockMode mode, const char *what, Reporter *reporter)
{
	char holder[256] = "";
	bool named = pread(fd, holder, sizeof(holder) - 1, 0) > 0;

	reporter_step(reporter, "Waiting for %s, held by %s...", what, named ? holder : "another job");
	return flock(fd, mode) == 0;
}

int lock_try(const char *path, LockMode mode, GError **error)
{
	return lock_take(path, mode, NULL, NULL, error);
}

/* Without `what` it does not wait. */
int lock_take(const char *path, LockMode mode, const char *what, Reporter *reporter, GError **error)
{
	for (;;) {
		g_auto(Fd) fd = open_lock(path, error);

		if (fd < 0)
			return -1;
		bool is_locked =
			flock(fd, mode | LOCK_NB) == 0 || (what && await_lock(fd, mode, what, reporter));
		if (is_locked && is_at(fd, path)) {
			sign(fd);
			return g_steal_fd(&fd);
		}
		if (is_locked || errno == ESTALE)
			continue;
		if (errno != EWOULDBLOCK)
			error_set_errno(error, errno == EINTR ? ERROR_INTERRUPTED : ERROR_HOST,
					"cannot lock %s", path);
		return -1;
	}
}

void lock_remove_if_free(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && is_at(fd, path))
		unlink(path);
}
