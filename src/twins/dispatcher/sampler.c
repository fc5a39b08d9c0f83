#include "sampler.h"

#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	NANOSECONDS = 1000 * 1000 * 1000,
	PERIOD = NANOSECONDS / 50,
	LOCK_FD = 0,
	FORKED_WITHOUT_EXEC = 0x40, /* among the flags in /proc/PID/stat */
	PARENT_FIELD = 4,
	FLAGS_FIELD = 9,
	LAST_PID_FIELD = 5, /* of /proc/loadavg */
};

static bool read_clock(pid_t pid, uint64_t *nanoseconds)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		return false;
	*nanoseconds = (uint64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
	return true;
}

/* False if the process has ended. */
static bool charge(Runs *runs, RunsProcess *process, pid_t pid)
{
	RunsProgram *program = &runs->programs[process->program % RUNS_PROGRAM_LIMIT];
	uint64_t now;

	if (!read_clock(pid, &now)) {
		/* On average it ran for half a period after its last sample. */
		program->emulated_nanoseconds += PERIOD / 2;
		return false;
	}
	uint64_t before = atomic_exchange(&process->counted_nanoseconds, now);
	if (now > before)
		program->emulated_nanoseconds += now - before;
	return true;
}

/* A number from a one-line file of /proc, by its place there; or 0. A name in brackets is the second. */
static long read_field(const char *path, int place)
{
	char line[512] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;
	bool is_read = read(fd, line, sizeof(line) - 1) > 0;
	close(fd);
	const char *name_end = strrchr(line, ')'), *at = name_end ?: line;
	for (int i = name_end ? 2 : 1; at && i < place; i++)
		at = strchr(at + 1, ' ');
	return is_read && at ? strtol(at, NULL, 10) : 0;
}

/* A slot's holder is older and so has more to lose. */
static void watch(Runs *runs, pid_t pid, uint32_t program, uint64_t counted)
{
	RunsProcess *process = &runs->processes[pid % RUNS_PROCESS_LIMIT];

	if (process->pid != 0)
		return;
	process->program = program;
	process->counted_nanoseconds = counted;
	process->pid = pid;
}

/* A fork that starts no program passes no dispatcher. A thread has no clock of a process. */
static void watch_if_forked(Runs *runs, pid_t pid)
{
	char path[32];
	uint64_t now;

	if (!read_clock(pid, &now))
		return;
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	pid_t parent = read_field(path, PARENT_FIELD);
	const RunsProcess *process = &runs->processes[parent % RUNS_PROCESS_LIMIT];
	if (parent > 0 && process->pid == parent && read_field(path, FLAGS_FIELD) & FORKED_WITHOUT_EXEC)
		watch(runs, pid, process->program, 0);
}

static _Noreturn void sample(Runs *runs)
{
	for (pid_t seen = getpid();;) {
		nanosleep(&(struct timespec){ .tv_nsec = PERIOD }, NULL);
		pid_t newest = read_field("/proc/loadavg", LAST_PID_FIELD);
		while (seen < newest)
			watch_if_forked(runs, ++seen);
		seen = newest; /* the ids may have wrapped round */
		for (int i = 0; i < RUNS_PROCESS_LIMIT; i++) {
			RunsProcess *process = &runs->processes[i];
			int32_t pid = process->pid;
			if (pid > 0 && !charge(runs, process, pid))
				atomic_compare_exchange_strong(&process->pid, &pid, 0);
		}
	}
}

typedef struct {
	Runs *runs;
	int lock;
} Start;

/* Leaves the sampler to the sandbox's init, which ends it, with none of the build's descriptors. */
static int detach(void *data)
{
	const Start *start = data;

	dup2(start->lock, LOCK_FD);
	closefrom(LOCK_FD + 1);
	if (setsid() < 0 || chdir("/") < 0 || fork() != 0)
		_exit(0);
	prctl(PR_SET_NAME, "pkgferry");
	sample(start->runs);
}

static void start_sampler(Runs *runs)
{
	static _Alignas(16) char stack[64 * 1024];
	Start start = { runs, open(TWINS_RUNS, O_RDONLY | O_CLOEXEC) };

	if (start.lock < 0)
		return;
	if (flock(start.lock, LOCK_EX | LOCK_NB) == 0) {
		/* These are processes of an earlier sandbox. */
		for (int i = 0; i < RUNS_PROCESS_LIMIT; i++)
			runs->processes[i].pid = 0;
		/* Unlike fork(2), this leaves no SIGCHLD for the program that we become. */
		pid_t child = clone(detach, stack + sizeof(stack), 0, &start);
		if (child > 0)
			waitpid(child, NULL, __WALL);
	}
	close(start.lock);
}

void sampler_watch(Runs *runs, const RunsProgram *program)
{
	uint64_t now = 0;

	start_sampler(runs);
	read_clock(getpid(), &now);
	watch(runs, getpid(), program - runs->programs, now);
}

void sampler_forget(Runs *runs)
{
	pid_t pid = getpid();
	RunsProcess *process = &runs->processes[pid % RUNS_PROCESS_LIMIT];

	if (process->pid != pid)
		return;
	process->pid = 0;
	charge(runs, process, pid);
}
