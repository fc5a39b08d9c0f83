#include "base/priority.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"

#define LOWEST 19

enum {
	/* The kernel takes one such change in a tenth of a second, from all users together. */
	AUTOGROUP_PAUSE_US = 110 * 1000,
	AUTOGROUP_TRIES = 20,
};

static void lower_session(void)
{
	int is_dumpable = prctl(PR_GET_DUMPABLE);

	/* Or the file would not be ours. */
	prctl(PR_SET_DUMPABLE, 1);
	g_auto(Fd) fd = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
	prctl(PR_SET_DUMPABLE, is_dumpable == 1);
	for (int i = 0; i < AUTOGROUP_TRIES && !fd_write_all(fd, G_STRINGIFY(LOWEST), 2) && errno == EAGAIN;
	     i++)
		g_usleep(AUTOGROUP_PAUSE_US);
}

void priority_lower(void)
{
	setpriority(PRIO_PROCESS, 0, LOWEST);
}

void priority_make_idle(void)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0));
	lower_session();
}

bool priority_start_session(void)
{
	if (setsid() < 0)
		return false;
	if (sched_getscheduler(0) == SCHED_IDLE)
		lower_session();
	return true;
}
