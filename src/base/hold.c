/* A hold is a shared lock on a range of bytes in one empty file. The range starts at the time when the hold
 * began, so the kernel keeps the list, and drops the entry of a process that dies. */
#include "base/hold.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/paths.h"

/* The clock that gives files their times. */
static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME_COARSE, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static int open_holds(void)
{
	g_autofree char *folder = paths_cache("locks", NULL);
	g_autofree char *path = g_build_filename(folder, HOLDS_FILE, NULL);

	return folder_make(folder, NULL) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644) : -1;
}

/* It stays open until the next one is taken. */
static int own_hold = -1;

/* If it cannot be taken, the cache's other files will say why. */
static int take_hold(void)
{
	int fd = open_holds();
	struct flock range = { .l_type = F_RDLCK, .l_start = now() };

	if (fd >= 0)
		TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &range));
	return g_atomic_int_exchange(&own_hold, fd);
}

void hold_start(void)
{
	/* A forked child may have closed its parent's descriptor, so it takes its own. */
	static int holder;

	if (g_atomic_int_exchange(&holder, getpid()) != getpid())
		take_hold();
}

int hold_renew(void)
{
	hold_start();
	return take_hold();
}

int64_t hold_oldest(void)
{
	g_auto(Fd) fd = open_holds();

	for (int64_t oldest = now();;) {
		struct flock earlier = { .l_type = F_WRLCK, .l_len = oldest };
		if (fcntl(fd, F_OFD_GETLK, &earlier) < 0 || earlier.l_type != F_RDLCK)
			return oldest;
		oldest = earlier.l_start;
	}
}

int hold_exclude_all(void)
{
	g_auto(Fd) fd = open_holds();

	return fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 ? g_steal_fd(&fd) : -1;
}
