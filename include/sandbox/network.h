/* A sandbox's way out. With SANDBOX_NETWORK_OUTSIDE it has a network namespace of its own, and slirp4netns
 * makes its connections for it: to any address but those of the host's loopback. */
#pragma once

#include "sandbox/sandbox.h"

/* Gives the sandbox that network, with the host's name servers, /etc/hosts and proxy variables. */
void network_open(Sandbox *sandbox, SandboxNetwork network);

/* The slirp4netns that came with this pkgferry, or else the one in PATH, or NULL. */
char *network_find_helper(void);

/* Its path in the folder of an installed agent. */
#define NETWORK_BUNDLED_HELPER "lib/pkgferry/slirp4netns"

/* The processes on the host that serve one sandbox. They also end when the caller dies. */
typedef struct Uplink Uplink;

/* For a sandbox's first process, whose ids are mapped and which has not yet taken them. */
Uplink *uplink_start(const Sandbox *sandbox, pid_t first, GError **error);
void uplink_stop(Uplink *uplink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Uplink, uplink_stop)
