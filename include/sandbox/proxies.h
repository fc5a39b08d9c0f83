/* The proxies of the host's environment.  */
#pragma once

#include <netinet/in.h>

#include "sandbox/sandbox.h"

#define PROXY_VARIABLES                                                                                      \
	"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY",     \
		"ALL_PROXY"

typedef union {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
} SocketAddress;

/* Hands the proxy variables on to the sandbox. */
void proxies_export(Sandbox *sandbox);

/* The addresses on the host's loopback that the sandbox's proxy variables name, as SocketAddress. */
GArray *proxies_on_loopback(const Sandbox *sandbox);

/* Forks a process that joins each connection to one of these listening sockets to the same address in our
 * own network. It dies with this thread. Returns -1 and sets errno if it cannot. */
pid_t proxies_forward(const GArray *listeners);
