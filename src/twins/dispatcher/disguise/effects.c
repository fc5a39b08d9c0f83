/* An interpreter's call can be started anew only while it has changed nothing. So the kernel turns each of
 * its system calls into a signal, until the first one that is not known to be harmless. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "disguise.h"

static bool is_watching;
static volatile char selector;

void effects_pause(bool is_paused)
{
	selector = is_paused ? SYSCALL_DISPATCH_FILTER_ALLOW : SYSCALL_DISPATCH_FILTER_BLOCK;
}

#ifdef __x86_64__

enum {
	OWN_LIMIT = 256,
	TEMPORARY_LIMIT = 8,
	SYSCALL_SIZE = 2,    /* of the instruction */
	RESTORER_SIZE = 16,  /* of libc's code that returns from a signal */
	PRIVATE_MODE = 0700, /* mkdtemp(3)'s */
};

typedef enum {
	HARMFUL,
	HARMLESS,
	UNDECIDED, /* until its result is known */
} Verdict;

static struct sigaction inherited;
static bool is_own[OWN_LIMIT]; /* descriptors of files that it only reads, or that it has made */
static char temporaries[TEMPORARY_LIMIT][PATH_MAX];
static int temporary_count;

static bool owns(long fd)
{
	return (unsigned)fd < OWN_LIMIT && is_own[(unsigned)fd];
}

/* NOLINTBEGIN(performance-no-int-to-ptr): a system call's arguments are registers */

static Verdict judge(long number, const long *argument)
{
	switch (number) {
	/* clang-format off */
	case SYS_stat: case SYS_lstat: case SYS_fstat: case SYS_newfstatat: case SYS_statx: case SYS_statfs:
	case SYS_access: case SYS_faccessat: case SYS_faccessat2: case SYS_readlink: case SYS_readlinkat:
	case SYS_mmap: case SYS_munmap: case SYS_mremap: case SYS_mprotect: case SYS_madvise: case SYS_brk:
	case SYS_getuid: case SYS_geteuid: case SYS_getgid: case SYS_getegid: case SYS_getgroups:
	case SYS_getpid: case SYS_getppid: case SYS_gettid: case SYS_getcwd: case SYS_getrandom: case SYS_futex:
	case SYS_uname: case SYS_sysinfo: case SYS_sched_getaffinity: case SYS_clock_gettime: case SYS_times:
	case SYS_clock_getres: case SYS_getrusage: case SYS_pread64: case SYS_chdir: case SYS_umask:
	/* fakeroot asks its daemon about every file. */
	case SYS_msgget: case SYS_msgsnd: case SYS_msgrcv: case SYS_semget: case SYS_semop: case SYS_semtimedop:
		return HARMLESS;
	case SYS_read: case SYS_write: case SYS_getdents64:
		return owns(argument[0]);
	case SYS_openat: case SYS_mkdir: case SYS_rmdir: case SYS_unlink: case SYS_rename: case SYS_rt_sigprocmask:
	case SYS_open: case SYS_socket: case SYS_epoll_create1: case SYS_connect:
		return UNDECIDED;
	/* clang-format on */
	case SYS_close:
		return owns(argument[0]) ? UNDECIDED : HARMFUL;
	case SYS_lseek:
		return owns(argument[0]) || (argument[1] == 0 && argument[2] == SEEK_CUR);
	case SYS_ioctl:
		return owns(argument[0]) || argument[1] == TCGETS || argument[1] == TIOCGWINSZ ||
		       (_IOC_TYPE(argument[1]) == 'T' && _IOC_DIR(argument[1]) == _IOC_READ);
	case SYS_fcntl:
		return argument[1] == F_GETFD || argument[1] == F_GETFL ||
		       (argument[1] == F_SETFD && (owns(argument[0]) || !(int)argument[2]));
	case SYS_prctl:
		return argument[0] == PR_SET_NAME;
	case SYS_prlimit64:
		return !argument[2];
	case SYS_rt_sigaction:
		return argument[0] != SIGSYS || !argument[1];
	default:
		return HARMFUL;
	}
}

static bool add_temporary(const char *path)
{
	return temporary_count < TEMPORARY_LIMIT && path_resolve(path, temporaries[temporary_count++]);
}

/* Whether the file that has just gone was the newest of the temporary ones. */
static bool drop_temporary(void)
{
	return temporary_count > 0 && syscall(SYS_access, temporaries[--temporary_count], F_OK) < 0;
}

static bool add_own(long fd)
{
	return fd < OWN_LIMIT && (is_own[fd] = true);
}

static bool add_opened(const long *argument, long fd)
{
	struct stat status;
	int flags = argument[2];

	if (syscall(SYS_fstat, fd, &status) < 0 || S_ISFIFO(status.st_mode) || !add_own(fd))
		return false;
	if ((flags & O_CREAT) && (flags & O_EXCL))
		return (int)argument[0] == AT_FDCWD && add_temporary((const char *)argument[1]);
	return !(flags & (O_ACCMODE | O_CREAT | O_TRUNC)) || S_ISCHR(status.st_mode);
}

/* The emulated python would write the same files there. */
static bool is_cache(long path)
{
	return strstr((const char *)path, "__pycache__") != NULL;
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* For an undecided call that has succeeded. */
static bool was_harmless(long number, const long *argument, long result, ucontext_t *context)
{
	switch (number) {
	case SYS_open:
		return add_opened((const long[]){ AT_FDCWD, argument[0], argument[1] }, result);
	case SYS_openat:
		return add_opened(argument, result);
	case SYS_socket: /* libc looks for nscd, and python tries out epoll */
	case SYS_epoll_create1:
		return add_own(result);
	case SYS_close:
		is_own[(unsigned)argument[0]] = false;
		return true;
	case SYS_mkdir: /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		return is_cache(argument[0]) ||
		       (argument[1] == PRIVATE_MODE && add_temporary((char *)argument[0]));
	case SYS_rename:
		return is_cache(argument[1]) && drop_temporary();
	case SYS_unlink:
	case SYS_rmdir:
		return drop_temporary();
	case SYS_rt_sigprocmask:
		/* The return from the handler would bring the old mask back. A blocked SIGSYS would kill. */
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &context->uc_sigmask, NSIG / CHAR_BIT);
		return sigdelset(&context->uc_sigmask, SIGSYS) == 0;
	default:
		return false;
	}
}

static void stop_watching(void)
{
	is_watching = false;
	effects_pause(true);
	prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0);
	sigaction(SIGSYS, &inherited, NULL);
}

static void on_call(int signal, siginfo_t *info, void *data)
{
	ucontext_t *context = data;
	greg_t *registers = context->uc_mcontext.gregs;
	const long argument[] = { registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
				  registers[REG_R10], registers[REG_R8],  registers[REG_R9] };
	long number = info->si_syscall;
	Verdict verdict = judge(number, argument);
	int saved_errno = errno;

	(void)signal;
	effects_pause(true);
	if (verdict == HARMFUL) {
		stop_watching();
		registers[REG_RIP] -= SYSCALL_SIZE;
	} else {
		long result = syscall(number, argument[0], argument[1], argument[2], argument[3], argument[4],
				      argument[5]);
		registers[REG_RAX] = result == -1 ? -errno : result;
		if (verdict == UNDECIDED && result != -1 && !was_harmless(number, argument, result, context))
			stop_watching();
	}
	effects_pause(!is_watching);
	errno = saved_errno;
}

void effects_watch(void)
{
	struct sigaction action = { .sa_sigaction = on_call, .sa_flags = SA_SIGINFO | SA_NODEFER };
	sigset_t blocked;

	sigprocmask(SIG_BLOCK, NULL, &blocked);
	sigaction(SIGSYS, &action, &inherited);
	sigaction(SIGSYS, NULL, &action);
	is_watching =
		!sigismember(&blocked, SIGSYS) && prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON,
							action.sa_restorer, RESTORER_SIZE, &selector) == 0;
	if (is_watching)
		effects_pause(false);
	else
		stop_watching();
}

bool effects_undo(void)
{
	if (!is_watching)
		return false;
	stop_watching();
	for (int fd = 0; fd < OWN_LIMIT; fd++)
		if (is_own[fd])
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	while (temporary_count > 0)
		if (remove(temporaries[--temporary_count]) < 0)
			return false;
	return true;
}

#else /* Linux can do this on few processors. Elsewhere every call counts as having changed something. */

void effects_watch(void)
{
}

bool effects_undo(void)
{
	return is_watching;
}

#endif
