/* What a sandboxed process may not do. */
#include "sandbox/setup.h"

#include <linux/capability.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What installing packages takes. Mounting and tracing another's process are not among it. */
#define INSTALL_CAPABILITIES                                                                                 \
	(1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID | 1U << CAP_KILL |   \
	 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SYS_CHROOT | 1U << CAP_SETFCAP)

/* Landlock's ruleset as of Linux 6.12, which is newer than the headers that we build with. */
typedef struct {
	uint64_t handled_files, handled_network, scoped;
} LandlockRuleset;

enum {
	SCOPE_ABSTRACT_SOCKETS = 1
};

/* They would undo the sandbox, but work only in a user namespace that the process has made itself. There the
 * kernel locks the mounts that it inherits. */
static const char namespace_calls[] =
	"mount umount umount2 pivot_root open_tree open_tree_attr move_mount fsopen "
	"fsconfig fsmount fspick mount_setattr setns";
static const char io_uring_calls[] = "io_uring_setup io_uring_enter io_uring_register";
/* No namespace divides what they reach, or they open much of the kernel. */
static const char forbidden_calls[] =
	"open_by_handle_at keyctl add_key request_key syslog acct quotactl swapon "
	"swapoff reboot kexec_load kexec_file_load init_module finit_module "
	"delete_module bpf perf_event_open";

#define REFUSE SCMP_ACT_ERRNO(EPERM)

static int refuse_calls(scmp_filter_ctx filter, const char *names)
{
	g_auto(GStrv) list = g_strsplit(names, " ", -1);
	int result = 0;

	for (char **name = list; result == 0 && *name; name++) {
		int call = seccomp_syscall_resolve_name(*name);
		if (call != __NR_SCMP_ERROR)
			result = seccomp_rule_add(filter, REFUSE, call, 0);
	}
	return result;
}

/* `bits` are those of `mask` in the argument. */
static int refuse_with(scmp_filter_ctx filter, int call, unsigned argument, uint32_t mask, uint32_t bits)
{
	return seccomp_rule_add(filter, REFUSE, call, 1, SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, bits));
}

/* Every other kind of namespace takes a capability that only a new user namespace would give. */
static int refuse_namespaces(scmp_filter_ctx filter)
{
	const unsigned clone_flags = seccomp_arch_native() == SCMP_ARCH_S390X ? 1 : 0;

	/* clone3's flags are out of a filter's sight. ENOSYS makes libc use clone; EPERM would kill qemu. */
	return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0)
		?: refuse_with(filter, SCMP_SYS(clone), clone_flags, CLONE_NEWUSER, CLONE_NEWUSER)
		?: refuse_with(filter, SCMP_SYS(unshare), 0, CLONE_NEWUSER, CLONE_NEWUSER)
		?: refuse_calls(filter, namespace_calls);
}

/* Tracing needs no rule: the pid namespace hides the host's processes, and ours in it are not dumpable. */
static int add_rules(const Sandbox *sandbox, scmp_filter_ctx filter)
{
	const struct {
		int call;
		unsigned argument;
		uint32_t mask, bits;
	} conditional[] = {
		/* These two would type into the user's terminal. */
		{ SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCSTI },
		{ SCMP_SYS(ioctl), 1, UINT32_MAX, TIOCLINUX },
		/* It reaches the hypervisor from any network namespace. */
		{ SCMP_SYS(socket), 0, UINT32_MAX, AF_VSOCK },
		/* Without this flag it can stall the kernel. */
		{ SCMP_SYS(userfaultfd), 0, UFFD_USER_MODE_ONLY, 0 },
	};
	int result = refuse_calls(filter, forbidden_calls);

	for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(conditional); i++)
		result = refuse_with(filter, conditional[i].call, conditional[i].argument,
				     conditional[i].mask, conditional[i].bits);
	if (result == 0 && !sandbox->allows_namespaces)
		result = refuse_namespaces(filter);
	if (result == 0 && !sandbox->allows_io_uring)
		result = refuse_calls(filter, io_uring_calls);
	return result;
}

static bool load_filter(const Sandbox *sandbox, GError **error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int result = filter ? 0 : -ENOMEM;

	/* A call through an unlisted ABI kills the process, and multilib builds run 32-bit programs. */
	if (result == 0 && seccomp_arch_native() == SCMP_ARCH_X86_64)
		result = seccomp_arch_add(filter, SCMP_ARCH_X86);
	if (result == 0)
		result = add_rules(sandbox, filter);
	/* This also sets no_new_privs. */
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result == 0 || error_set_errno(error, ERROR_HOST, "cannot install the seccomp filter");
}

static bool drop_powers(bool as_root)
{
	const uint32_t kept = as_root ? INSTALL_CAPABILITIES : 0;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { .effective = kept,
									   .permitted = kept } };

	for (unsigned capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
		if ((capability >= 32 || !(kept >> capability & 1)) && prctl(PR_CAPBSET_DROP, capability) < 0)
			return false;
	if (!as_root && (setresgid(BUILDER_ID, BUILDER_ID, BUILDER_ID) < 0 ||
			 setresuid(BUILDER_ID, BUILDER_ID, BUILDER_ID) < 0))
		return false;
	return syscall(SYS_capset, &header, sets) == 0;
}

/* Abstract sockets, such as X11's, come with the host's network and have no permissions. An older kernel
 * cannot hide them. */
static bool hide_abstract_sockets(GError **error)
{
	const LandlockRuleset rules = { .scoped = SCOPE_ABSTRACT_SOCKETS };
	g_auto(Fd) ruleset = (int)syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);

	return ruleset < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot hide the host's abstract sockets");
}

bool setup_confine(const Sandbox *sandbox, GError **error)
{
	if (!drop_powers(sandbox->as_root))
		return error_set_errno(error, ERROR_HOST, "cannot drop the sandbox's privileges");
	/* This is still a copy of the job's memory, with the user's environment in it. */
	prctl(PR_SET_DUMPABLE, 0);
	return load_filter(sandbox, error) &&
	       (sandbox->network != SANDBOX_NETWORK_HOST || hide_abstract_sockets(error));
}
