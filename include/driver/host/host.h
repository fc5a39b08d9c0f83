/* A build host: this machine, an ssh destination, or a section of hosts.conf. */
#pragma once

#include "base/document.h"

#define HOST_SLOT_LIMIT 256

typedef struct {
	char *name;		       /* as in job ids; NULL for this machine */
	char *destination;	       /* for ssh; NULL for this machine */
	char *agent_path;	       /* NULL: "pkgferry" there, or this very program here */
	json_t *settings;	       /* its section of hosts.conf, as strings */
	const char *launcher, *labels; /* from there too, or NULL */
	unsigned slots;		       /* or 0 */
	gint64 memory;		       /* or -1 */
	bool downloads_by_driver;
	bool makes_twins; /* unasked */
} Host;

/* A NULL name, or "local", is this machine. `agent_path` overrides the configured one, unless NULL. */
Host *host_find(const char *name, const char *agent_path, GError **error);
void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* The names in hosts.conf. */
GStrv host_list_names(GError **error);

/* For messages: its name, or "this machine". */
const char *host_label(const Host *host);

/* The id that a job of that host has here. Whoever submitted it may know the host by another name. */
char *host_job_id(const Host *host, const char *id);

/* A new `launcher` for a request to this host. */
json_t *host_launcher(const Host *host);

typedef enum {
	SSH_TERMINAL = 1 << 0,
	SSH_DIRECT = 1 << 1,	   /* past a master connection of the user's */
	SSH_UNASKED = 1 << 2,	   /* it fails where it would ask the user something */
	SSH_CHECK_MASTER = 1 << 3, /* it only says whether there is a master */
} SshManner;

/* The local command that runs pkgferry there with these arguments, which stay text. `manner` is of SshManner.
 */
GStrv host_command(const Host *host, const char *const *arguments, unsigned manner, GError **error);

/* The same for a command that takes NODE_OPTIONS, which come from hosts.conf. */
GStrv host_node_command(const Host *host, const char *const *arguments, unsigned manner, GError **error);

/* Whether a host can be recorded under this name and destination, and read back as the same. */
bool host_file_check(const char *name, const char *destination, const char *agent_path, GError **error);

/* Adds the host's section, or sets Destination and AgentPath in the one that is there. The user's
 * comments and other settings stay as they are. */
bool host_file_save(const Host *host, GError **error);
