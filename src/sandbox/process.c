/* A sandbox's processes: the caller clones its first one, which sets it up, forks the program, and as
 * pid 1 outlives everything else in it. */
#include "sandbox/setup.h"

#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/priority.h"
#include "sandbox/network.h"

#define HOST_NAME "pkgferry"

enum {
	CHANNEL_FD = 3,
	STACK_SIZE = 4 * 1024 * 1024,
	OPEN_FILE_LIMIT = 16384, /* fakeroot closes every possible descriptor, one by one */
};

typedef struct {
	const Sandbox *sandbox;
	const char *const *argv; /* either this */
	RelayFunction *function; /* or this */
	void *data;
	Pipe mapped, channel, output;
} Launch;

static bool write_setting(const char *path, const char *text)
{
	g_auto(Fd) fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

/* Leaves the process with its standard streams and the channel: no lock or other file of the job's. */
static bool keep_own_descriptors(const Launch *launch)
{
	if (!launch->sandbox->interactive &&
	    (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
	     dup2(launch->output.write, STDOUT_FILENO) < 0 || dup2(launch->output.write, STDERR_FILENO) < 0 ||
	     !priority_start_session()))
		return false;
	if (dup2(launch->channel.write, CHANNEL_FD) < 0 || fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
		return false;
	closefrom(CHANNEL_FD + 1);
	return true;
}

static bool become_root(const Sandbox *sandbox, GError **error)
{
	struct pollfd channel = { CHANNEL_FD };

	/* When memory runs out, the kernel should take the build and leave the job to tell of it. */
	write_setting("/proc/self/oom_score_adj", "500");
	if ((!sandbox->keep_groups && setgroups(0, NULL) < 0) || setresgid(0, 0, 0) < 0 ||
	    setresuid(0, 0, 0) < 0)
		return setup_refused("change ids in a user namespace", error);
	prctl(PR_SET_DUMPABLE, 0);
	/* A change of ids clears this, so it comes after; the channel shows whether it came too late. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (poll(&channel, 1, 0) != 0)
		_exit(1);
	return true;
}

static bool start_loopback(GError **error)
{
	g_auto(Fd) fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };

	/* Test suites listen on low ports. */
	write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
	return ioctl(fd, SIOCSIFFLAGS, &request) == 0 || setup_refused("start a loopback interface", error);
}

static bool set_up(const Sandbox *sandbox, GError **error)
{
	OpenMounts *opened = setup_open_mounts(sandbox, error);
	int binfmt = -1;

	umask(022);
	if (!opened || !become_root(sandbox, error))
		return false;
	/* The descriptor stays open for good: the entries go when the mount does. */
	if (setup_emulates(sandbox) && sandbox->features.private_binfmt &&
	    (binfmt = setup_detached_mount("binfmt_misc", 0, NULL)) < 0)
		return setup_refused("mount binfmt_misc", error);
	if (sethostname(HOST_NAME, strlen(HOST_NAME)) < 0)
		return setup_refused("set a host name", error);
	return setup_enter_root(sandbox, opened, error) &&
	       (sandbox->network == SANDBOX_NETWORK_HOST || start_loopback(error)) &&
	       (binfmt < 0 || setup_register_interpreter(
				      binfmt, sandbox->machine,
				      sandbox->interpreter ? sandbox->interpreter : SANDBOX_QEMU, error));
}

static void reset_inherited_state(void)
{
	struct rlimit files;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = MIN(files.rlim_max, OPEN_FILE_LIMIT);
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static G_NORETURN void run_program(const Launch *launch, const Terminal *terminal)
{
	const Sandbox *sandbox = launch->sandbox;
	GError *error = NULL;

	reset_inherited_state();
	bool ok = terminal_take(terminal, &error);
	closefrom(CHANNEL_FD + 1);
	environ = sandbox->environment;
	if (ok && setup_confine(sandbox, &error) &&
	    (chdir(sandbox->folder) == 0 ||
	     error_set_errno(&error, ERROR_HOST, "cannot enter %s", sandbox->folder))) {
		if (launch->function) {
			relay_serve(CHANNEL_FD, launch->function, launch->data);
			_exit(0);
		}
		execvp(launch->argv[0], (char **)launch->argv);
		error_set_errno(&error, ERROR_FAILED, "cannot run %s in the build root", launch->argv[0]);
	}
	relay_send_error(CHANNEL_FD, error);
	_exit(127);
}

static bool is_vital(const Sandbox *sandbox, pid_t process)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/comm", process);
	g_autofree char *name = sandbox->vital_daemon ? file_read(path, NAME_MAX, NULL, NULL) : NULL;

	return name && g_str_has_prefix(name, sandbox->vital_daemon);
}

/* Sets `*result` if the program is among those that have ended. A process has its name until it is reaped. */
static bool reap(const Sandbox *sandbox, pid_t program, int *result, GError **error)
{
	for (siginfo_t ended = { 0 };
	     waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid; ended.si_pid = 0) {
		if (ended.si_code == CLD_KILLED && ended.si_status == SIGKILL &&
		    is_vital(sandbox, ended.si_pid))
			return error_set(
				error, ERROR_HOST,
				"%s was killed, and its clients would wait for it for ever\nBuild again.",
				sandbox->vital_daemon);
		int status = child_wait(ended.si_pid);
		if (ended.si_pid == program)
			*result = status;
	}
	return true;
}

/* Reaps until the program ends or the time is up, and then ends whatever it left behind. */
static json_t *await_program(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	const Launch *launch = data;
	Terminal terminal = { -1, -1 };
	struct signalfd_siginfo event;
	sigset_t events;
	int result = -1;
	bool ok = true;

	sigemptyset(&events);
	sigaddset(&events, SIGCHLD);
	sigaddset(&events, SIGALRM);
	sigprocmask(SIG_BLOCK, &events, NULL);
	if (launch->sandbox->has_terminal && !launch->sandbox->interactive &&
	    !terminal_open(&terminal, error))
		return NULL;
	g_auto(Fd) signals = signalfd(-1, &events, SFD_CLOEXEC);
	pid_t program = signals < 0 ? -1 : fork();
	if (program == 0)
		run_program(launch, &terminal);
	if (program < 0) {
		error_set_errno(error, ERROR_HOST, "cannot start a process");
		return NULL;
	}
	alarm(launch->sandbox->timeout);
	while (ok && result < 0) {
		terminal_serve_until(&terminal, signals);
		if (read(signals, &event, sizeof(event)) > 0 && event.ssi_signo == SIGALRM)
			result = SANDBOX_TIMED_OUT;
		ok = reap(launch->sandbox, program, &result, error);
	}
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		;
	/* A function sends its own result. */
	return launch->function || !ok ? NULL : json_integer(result);
}

static int first_process(void *data)
{
	Launch *launch = data;
	GError *error = NULL;
	char byte;

	fd_close(&launch->mapped.write);
	if (read(launch->mapped.read, &byte, 1) != 1 || !keep_own_descriptors(launch))
		_exit(1);
	if (set_up(launch->sandbox, &error))
		relay_serve(CHANNEL_FD, await_program, launch);
	else
		relay_send_error(CHANNEL_FD, error);
	_exit(0);
}

static bool write_map(pid_t process, const char *file, unsigned start, unsigned builder)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", process, file);
	g_autofree char *map =
		g_strdup_printf("0 %u %d\n%d %u 1\n%d %u %d\n", start, BUILDER_ID, BUILDER_ID, builder,
				BUILDER_ID + 1, start + BUILDER_ID + 1, IDENTITY_COUNT - BUILDER_ID - 1);

	return write_setting(path, map);
}

static bool map_ids(const Sandbox *sandbox, pid_t process)
{
	const Identity *ids = &sandbox->identity;

	/* Owners in layers must not depend on who the builder is. */
	return write_map(process, "uid_map", ids->root_uid,
			 sandbox->as_root ? ids->root_uid + BUILDER_ID : ids->builder_uid) &&
	       write_map(process, "gid_map", ids->root_gid,
			 sandbox->as_root ? ids->root_gid + BUILDER_ID : ids->builder_gid);
}

static bool make_owned(const Sandbox *sandbox, const char *folder, GError **error)
{
	if (!folder_make(folder, error))
		return false;
	return (chown(folder, sandbox->identity.root_uid, sandbox->identity.root_gid) == 0 &&
		chmod(folder, 0755) == 0) ||
	       (errno == EPERM || errno == EINVAL || errno == EACCES
			? setup_owner_refused(folder, error)
			: error_set_errno(error, ERROR_HOST, "cannot give %s to the sandbox's root", folder));
}

static bool prepare_host(const Sandbox *sandbox, GError **error)
{
	if (setup_emulates(sandbox) && !sandbox->features.private_binfmt &&
	    !setup_check_host_binfmt(sandbox->machine, error))
		return false;
	if (!make_owned(sandbox, sandbox->upper, error))
		return false;
	/* A volatile overlay's scratch folder serves once. */
	g_autofree char *scratch = g_build_filename(sandbox->upper, "../overlay", NULL);
	return !sandbox->layers || (folder_remove(scratch, error) && make_owned(sandbox, scratch, error));
}

static json_t *launch_and_wait(Launch *launch, Reporter *reporter, GError **error)
{
	const Sandbox *sandbox = launch->sandbox;
	const int flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
			  (sandbox->network == SANDBOX_NETWORK_HOST ? 0 : CLONE_NEWNET) | SIGCHLD;
	g_auto(Pipe) mapped = { -1, -1 }, channel = { -1, -1 }, output = { -1, -1 };
	g_autoptr(json_t) result = NULL;
	g_autoptr(Uplink) uplink = NULL;

	if (!prepare_host(sandbox, error) || !pipe_open(&mapped, error) || !pipe_open(&channel, error) ||
	    !pipe_open(&output, error))
		return NULL;
	/* Another user must be able to open it anew, as /dev/stdout. */
	fchmod(output.write, 0622);
	launch->mapped = mapped;
	launch->channel = channel;
	launch->output = output;

	g_autofree char *stack = g_malloc(STACK_SIZE);
	pid_t first = clone(first_process, stack + STACK_SIZE, flags, launch);
	bool ok = (first > 0 && map_ids(sandbox, first)) ||
		  setup_refused("make the sandbox's namespaces", error);
	if (ok && sandbox->network == SANDBOX_NETWORK_OUTSIDE) {
		uplink = uplink_start(sandbox, first, error);
		ok = uplink != NULL;
	}
	ok = ok && (fd_write_all(mapped.write, "", 1) || setup_refused("start the sandbox", error));
	pipe_close(&mapped);
	fd_close(&channel.write);
	fd_close(&output.write);
	ok = ok && relay_collect(channel.read, output.read, reporter, &result, error);
	if (first > 0)
		child_wait(first);
	if (ok && !result)
		error_set(error, ERROR_HOST, "the sandbox was killed");
	return ok ? g_steal_pointer(&result) : NULL;
}

int sandbox_run(const Sandbox *sandbox, const char *const *argv, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) status = launch_and_wait(&(Launch){ sandbox, argv }, reporter, error);

	return status ? (int)json_integer_value(status) : -1;
}

json_t *sandbox_call(const Sandbox *sandbox, RelayFunction *function, void *data, Reporter *reporter,
		     GError **error)
{
	return launch_and_wait(&(Launch){ sandbox, .function = function, .data = data }, reporter, error);
}
