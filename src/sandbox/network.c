#include "sandbox/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "sandbox/proxies.h"

/* After <netinet/in.h>, whose definitions it then leaves out. */
#include <linux/ipv6.h>

#define DEVICE "tap0"
#define TUN_NODE "/dev/net/tun"
#define RESOLV_CONF "/etc/resolv.conf"
/* Link-local, since slirp4netns's usual 10.0.2.0/24 would hide a real network of that number. */
#define SUBNET "169.254.93.0/24"
/* At these slirp4netns passes queries on to the host's first name server. */
#define NAME_SERVER "169.254.93.3"
#define NAME_SERVER_6 "fd00::3"
#define GATEWAY_6 "fd00::2"
#define ADDRESS_6 "fd00::100"
#define OTHERWISE ", or give --network off, or --network host if you trust the recipe."

enum {
	CLONE_STACK_SIZE = 256 * 1024,
	COMPLAINT_SIZE = 1000,
	PREFIX_LENGTH_6 = 64,
};

struct Uplink {
	pid_t helper, forwarder;
	Pipe alive; /* the helper ends when this closes */
};

static char *replace_lines(const char *text, const char *pattern, const char *line)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);

	return g_regex_replace_literal(regex, text, -1, 0, line, 0, NULL);
}

static char *name_servers(SandboxNetwork network)
{
	g_autofree char *hosts_own = file_read(RESOLV_CONF, SETTINGS_SIZE_LIMIT, NULL, NULL) ?: g_strdup("");

	if (network == SANDBOX_NETWORK_HOST)
		return g_steal_pointer(&hosts_own);
	g_autofree char *half = replace_lines(hosts_own, "^nameserver[ \t]+(127\\.|0\\.0\\.0\\.0).*",
					      "nameserver " NAME_SERVER);
	return replace_lines(half, "^nameserver[ \t]+::1\\b.*", "nameserver " NAME_SERVER_6);
}

void network_open(Sandbox *sandbox, SandboxNetwork network)
{
	g_autofree char *servers = name_servers(network);
	g_autofree char *hosts = file_read("/etc/hosts", 64 * SETTINGS_SIZE_LIMIT, NULL, NULL);
	g_autofree char *with_own = g_strconcat(hosts ? hosts : "", "\n127.0.0.1 localhost pkgferry\n", NULL);

	sandbox->network = network;
	sandbox_add_file(sandbox, RESOLV_CONF, servers);
	sandbox_add_file(sandbox, "/etc/hosts", with_own);
	proxies_export(sandbox);
}

char *network_find_helper(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *bundled =
		program ? g_canonicalize_filename("../../" NETWORK_BUNDLED_HELPER, program) : NULL;

	return bundled && file_exists(bundled) ? g_steal_pointer(&bundled)
					       : g_find_program_in_path("slirp4netns");
}

static char *check_host(GError **error)
{
	g_autofree char *helper = network_find_helper();
	g_auto(Fd) tun = helper ? open(TUN_NODE, O_RDWR | O_CLOEXEC) : -1;

	if (!helper)
		error_set(error, ERROR_HOST,
			  "slirp4netns is not installed on %s, and a build's network needs it\n"
			  "Install the package slirp4netns" OTHERWISE,
			  g_get_host_name());
	else if (tun < 0)
		error_set(error, ERROR_HOST,
			  "cannot open " TUN_NODE " on %s, and a build's network needs it: %s\n"
			  "Have root run 'modprobe tun; chmod 666 " TUN_NODE "'" OTHERWISE,
			  g_get_host_name(), g_strerror(errno));
	return tun < 0 ? NULL : g_steal_pointer(&helper);
}

/* The helper reads what a recipe sends, so it gives up our files. It keeps /etc and /run, and must still
 * find the name server there. */
static bool helper_can_confine_itself(void)
{
	g_autofree char *real = realpath(RESOLV_CONF, NULL);

	return !real || g_str_has_prefix(real, "/etc/") || g_str_has_prefix(real, "/run/");
}

/* Ctrl-C in a shell is not meant for it. */
static void leave_terminal(void *unused G_GNUC_UNUSED)
{
	setsid();
}

static bool explain_helper(int output, GError **error)
{
	char complaint[COMPLAINT_SIZE + 1] = "";

	if (pread(output, complaint, COMPLAINT_SIZE, 0) <= 0)
		g_strlcpy(complaint, "it said nothing", sizeof(complaint));
	return error_set(error, ERROR_HOST,
			 "slirp4netns could not give the build a network on %s: %s\nMend that" OTHERWISE,
			 g_get_host_name(), g_strdelimit(g_strstrip(complaint), "\n", ' '));
}

static bool start_helper(Uplink *uplink, const char *helper, pid_t first, GError **error)
{
	g_autofree char *process = g_strdup_printf("%d", first);
	g_autofree char *folder = g_path_get_dirname(helper);
	g_autofree char *libraries = g_str_has_suffix(helper, NETWORK_BUNDLED_HELPER)
					     ? g_strconcat("LD_LIBRARY_PATH=", folder, NULL)
					     : NULL;
	const char *const *argv =
		STRINGS(helper, "--configure", "--mtu=65520", "--cidr", SUBNET, "--enable-ipv6",
			"--disable-host-loopback", "--ready-fd=3", "--exit-fd=4", "--enable-seccomp", process,
			DEVICE, helper_can_confine_itself() ? "--enable-sandbox" : NULL);
	g_auto(Fd) output = memfd_create("slirp4netns", MFD_CLOEXEC);
	g_auto(Pipe) ready = { -1, -1 };
	char byte;

	if (!pipe_open(&ready, error) || !pipe_open(&uplink->alive, error))
		return false;
	uplink->helper = child_start(&(Child){ argv, "/", STRINGS(libraries) },
				     (int[]){ -1, output, output, ready.write, uplink->alive.read }, 5,
				     leave_terminal, error);
	if (!uplink->helper)
		return false;
	fd_close(&ready.write);
	return TEMP_FAILURE_RETRY(read(ready.read, &byte, 1)) == 1 || explain_helper(output, error);
}

typedef struct {
	Fd users, network, result;
	int family;
} SocketOrder;

static int make_socket(void *data)
{
	const SocketOrder *order = data;
	int made = setns(order->users, CLONE_NEWUSER) == 0 && setns(order->network, CLONE_NEWNET) == 0
			   ? socket(order->family, SOCK_STREAM | SOCK_CLOEXEC, 0)
			   : -1;

	/* An address would be of no use until the search for its double has ended. Only from in here can
	 * that be turned off. */
	if (made >= 0 && order->family == AF_INET6) {
		g_auto(Fd) setting =
			open("/proc/sys/net/ipv6/conf/" DEVICE "/accept_dad", O_WRONLY | O_CLOEXEC);
		fd_write_all(setting, "0", 1);
	}
	_exit(made >= 0 && dup3(made, order->result, O_CLOEXEC) >= 0 && close(made) == 0 ? 0 : errno);
}

static int open_namespace(pid_t process, const char *kind)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", process, kind);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* A socket of the sandbox's network, or -1. Whoever enters that cannot come back, so a child does, which
 * shares our descriptors. */
static int socket_inside(pid_t first, int family)
{
	g_auto(Fd) users = open_namespace(first, "user");
	g_auto(Fd) network = open_namespace(first, "net");
	g_auto(Fd) result = open("/dev/null", O_RDONLY | O_CLOEXEC);
	g_autofree char *stack = g_malloc(CLONE_STACK_SIZE);
	pid_t child = clone(make_socket, stack + CLONE_STACK_SIZE, CLONE_FILES | SIGCHLD,
			    &(SocketOrder){ users, network, result, family });

	return child > 0 && (errno = child_wait(child)) == 0 ? g_steal_fd(&result) : -1;
}

/* A socket that is bound to the device could send to 127.0.0.1 through the gateway, which would pass that
 * on. With this route it asks for a neighbour of that address, and there is none. */
static bool keep_loopback_from_gateway(pid_t first)
{
	g_auto(Fd) fd = socket_inside(first, AF_INET);
	struct rtentry route = { .rt_flags = RTF_UP, .rt_dev = DEVICE };

	route.rt_dst = (SocketAddress){ .v4 = { AF_INET, 0, { htonl(IN_LOOPBACKNET << 24) } } }.any;
	route.rt_genmask = (SocketAddress){ .v4 = { AF_INET, 0, { htonl(IN_CLASSA_NET) } } }.any;
	return fd >= 0 && ioctl(fd, SIOCADDRT, &route) == 0;
}

/* The helper's router advertisement may take seconds. A host without IPv6 has nothing to set. */
static void configure_ipv6(pid_t first)
{
	g_auto(Fd) fd = socket_inside(first, AF_INET6);
	struct ifreq device = { .ifr_name = DEVICE };

	if (fd < 0 || ioctl(fd, SIOCGIFINDEX, &device) < 0)
		return;
	struct in6_ifreq address = { .ifr6_prefixlen = PREFIX_LENGTH_6, .ifr6_ifindex = device.ifr_ifindex };
	struct in6_rtmsg route = { .rtmsg_flags = RTF_UP | RTF_GATEWAY, .rtmsg_ifindex = device.ifr_ifindex };
	inet_pton(AF_INET6, ADDRESS_6, &address.ifr6_addr);
	inet_pton(AF_INET6, GATEWAY_6, &route.rtmsg_gateway);
	if (ioctl(fd, SIOCSIFADDR, &address) == 0)
		ioctl(fd, SIOCADDRT, &route);
}

/* A proxy has the same address inside, so its variable needs no change. */
static bool forward_proxies(Uplink *uplink, const Sandbox *sandbox, pid_t first)
{
	g_autoptr(GArray) addresses = proxies_on_loopback(sandbox);
	g_autoptr(GArray) listeners = g_array_new(FALSE, FALSE, sizeof(Fd));

	g_array_set_clear_func(listeners, (GDestroyNotify)fd_close);
	for (guint i = 0; i < addresses->len; i++) {
		const SocketAddress *address = &g_array_index(addresses, SocketAddress, i);
		Fd listener = socket_inside(first, address->any.sa_family);
		if (listener >= 0 && bind(listener, &address->any, sizeof(*address)) == 0 &&
		    listen(listener, SOMAXCONN) == 0) {
			g_array_append_val(listeners, listener);
			continue;
		}
		fd_close(&listener);
		/* "localhost" is also ::1 on a host that has no IPv6. */
		if (address->any.sa_family == AF_INET)
			return false;
	}
	return listeners->len == 0 || (uplink->forwarder = proxies_forward(listeners)) > 0;
}

Uplink *uplink_start(const Sandbox *sandbox, pid_t first, GError **error)
{
	g_autofree char *helper = check_host(error);
	g_autoptr(Uplink) uplink = g_new(Uplink, 1);

	*uplink = (Uplink){ .alive = { -1, -1 } };
	if (!helper || !start_helper(uplink, helper, first, error))
		return NULL;
	configure_ipv6(first);
	if (keep_loopback_from_gateway(first) && forward_proxies(uplink, sandbox, first))
		return g_steal_pointer(&uplink);
	error_set(error, ERROR_HOST, "cannot set up the build's network on %s: %s\nMend that" OTHERWISE,
		  g_get_host_name(), g_strerror(errno));
	return NULL;
}

static void end_process(pid_t process)
{
	if (process > 0 && kill(process, SIGKILL) == 0)
		child_wait(process);
}

void uplink_stop(Uplink *uplink)
{
	pipe_close(&uplink->alive);
	end_process(uplink->helper);
	end_process(uplink->forwarder);
	g_free(uplink);
}
