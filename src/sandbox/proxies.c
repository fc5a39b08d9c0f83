#include "sandbox/proxies.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"

enum {
	FIRST_LISTENER = STDERR_FILENO + 1,
	ACCEPT_PAUSE_US = 100 * 1000,
};

void proxies_export(Sandbox *sandbox)
{
	for (const char *const *name = STRINGS(PROXY_VARIABLES, "no_proxy", "NO_PROXY"); *name; name++)
		if (g_getenv(*name))
			sandbox_setenv(sandbox, *name, g_getenv(*name));
}

/* Reads the variable as curl does, which assumes a port if it names none. */
static struct addrinfo *resolve(const char *proxy)
{
	CURLU *url = curl_url();
	char *host = NULL, *port = NULL;
	struct addrinfo *found = NULL;

	if (curl_url_set(url, CURLUPART_URL, proxy, CURLU_NON_SUPPORT_SCHEME | CURLU_GUESS_SCHEME) == 0 &&
	    curl_url_get(url, CURLUPART_HOST, &host, 0) == 0) {
		g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(host), "[]", ' '));
		const char *usual_port = g_str_has_prefix(proxy, "https:") ? "443" : "1080";
		curl_url_get(url, CURLUPART_PORT, &port, 0);
		if (getaddrinfo(bare, port ?: usual_port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
				&found) != 0)
			found = NULL;
	}
	curl_free(host);
	curl_free(port);
	curl_url_cleanup(url);
	return found;
}

static void add_if_loopback(GArray *addresses, const struct addrinfo *found)
{
	SocketAddress address = { .v6 = { 0 } };

	memcpy(&address, found->ai_addr, MIN(found->ai_addrlen, sizeof(address)));
	/* A connection to 0.0.0.0 goes there. */
	if (found->ai_family == AF_INET && address.v4.sin_addr.s_addr == htonl(INADDR_ANY))
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (found->ai_family == AF_INET ? ntohl(address.v4.sin_addr.s_addr) >> 24 != IN_LOOPBACKNET
					: !IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr))
		return;
	for (guint i = 0; i < addresses->len; i++)
		if (memcmp(&g_array_index(addresses, SocketAddress, i).v6, &address.v6, sizeof(address.v6)) ==
		    0)
			return;
	g_array_append_val(addresses, address);
}

GArray *proxies_on_loopback(const Sandbox *sandbox)
{
	GArray *addresses = g_array_new(FALSE, FALSE, sizeof(SocketAddress));

	for (const char *const *name = STRINGS(PROXY_VARIABLES); *name; name++) {
		const char *proxy = g_environ_getenv(sandbox->environment, *name);
		struct addrinfo *found = proxy ? resolve(proxy) : NULL;
		for (const struct addrinfo *each = found; each; each = each->ai_next)
			add_if_loopback(addresses, each);
		if (found)
			freeaddrinfo(found);
	}
	return addresses;
}

typedef struct {
	int from, to;
} Direction;

/* Each direction ends by itself, since a client may stop sending and still wait for the answer. */
static void *copy_stream(void *data)
{
	const Direction *direction = data;
	char block[64 * 1024];
	ssize_t count;

	while ((count = read(direction->from, block, sizeof(block))) > 0 &&
	       fd_write_all(direction->to, block, count))
		;
	shutdown(direction->to, count == 0 ? SHUT_WR : SHUT_RDWR);
	return NULL;
}

static void *serve_client(void *data)
{
	g_auto(Fd) client = GPOINTER_TO_INT(data);
	SocketAddress address = { .v6 = { 0 } };
	socklen_t size = sizeof(address);
	g_auto(Fd) proxy = getsockname(client, &address.any, &size) == 0
				   ? socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0)
				   : -1;
	Direction up = { client, proxy }, down = { proxy, client };
	GThread *sender = proxy >= 0 && connect(proxy, &address.any, size) == 0
				  ? g_thread_try_new("proxy", copy_stream, &up, NULL)
				  : NULL;

	if (sender) {
		copy_stream(&down);
		g_thread_join(sender);
	}
	return NULL;
}

static void accept_client(int listener)
{
	int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	GThread *thread =
		client < 0 ? NULL : g_thread_try_new("proxy", serve_client, GINT_TO_POINTER(client), NULL);

	if (thread) {
		g_thread_unref(thread);
		return;
	}
	fd_close(&client);
	g_usleep(ACCEPT_PAUSE_US);
}

static G_NORETURN void forward(const GArray *listeners)
{
	struct pollfd *waiting = g_new(struct pollfd, listeners->len);
	const int end = FIRST_LISTENER + (int)listeners->len;

	/* It must hold no pipe or lock of the job's. The detour keeps one listener from replacing another. */
	for (guint i = 0; i < listeners->len; i++)
		waiting[i].fd = fcntl(g_array_index(listeners, int, i), F_DUPFD, end);
	for (guint i = 0; i < listeners->len; i++)
		waiting[i] = (struct pollfd){ dup2(waiting[i].fd, FIRST_LISTENER + (int)i), POLLIN };
	closefrom(end);
	signal(SIGPIPE, SIG_IGN);
	setsid();
	for (;;) {
		if (poll(waiting, listeners->len, -1) <= 0)
			continue;
		for (guint i = 0; i < listeners->len; i++)
			if (waiting[i].revents)
				accept_client(waiting[i].fd);
	}
}

pid_t proxies_forward(const GArray *listeners)
{
	pid_t parent = getpid();
	pid_t child = fork();

	if (child != 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(1);
	forward(listeners);
}
