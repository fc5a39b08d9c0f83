#include "base/lock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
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

int lock_try(const char *path, LockMode mode, GError **error)
{
	g_auto(Fd) fd = open_lock(path, error);

	if (fd < 0)
		return -1;
	if (flock(fd, mode | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			error_set_errno(error, ERROR_HOST, "cannot lock %s", path);
		return -1;
	}
	sign(fd);
	return g_steal_fd(&fd);
}

int lock_take(const char *path, LockMode mode, const char *what, Reporter *reporter, GError **error)
{
	g_auto(Fd) fd = open_lock(path, error);

	if (fd < 0)
		return -1;
	if (flock(fd, mode | LOCK_NB) < 0) {
		char holder[256] = "";
		bool named = pread(fd, holder, sizeof(holder) - 1, 0) > 0;
		reporter_step(reporter, "Waiting for %s, held by %s...", what,
			      named ? holder : "another job");
		if (flock(fd, mode) < 0) {
			error_set_errno(error, errno == EINTR ? ERROR_INTERRUPTED : ERROR_HOST,
					"cannot lock %s", path);
			return -1;
		}
	}
	sign(fd);
	return g_steal_fd(&fd);
}
