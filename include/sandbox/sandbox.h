/* The one place where a recipe's or a package's code runs. The caller has called identity_enter(), and
 * has no second thread. */
#pragma once

#include "base/machine.h"
#include "base/relay.h"
#include "sandbox/identity.h"

/* Where pkgferry's own mounts go, on a tmpfs. */
#define SANDBOX_RUN "/run/pkgferry"
/* The host's static qemu, in a sandbox that emulates. */
#define SANDBOX_QEMU SANDBOX_RUN "/qemu"

/* What this host's kernel offers. PKGFERRY_DISABLE=overlay,binfmt forces the fallbacks. */
typedef struct {
	bool overlay;
	bool private_binfmt;
} SandboxFeatures;

typedef enum {
	MOUNT_READ_ONLY, /* a host file or folder */
	MOUNT_WRITABLE,
	MOUNT_DEVICE, /* a host device node */
	MOUNT_LAYERS, /* several host folders, top first, read-only as one */
} MountKind;

typedef struct {
	MountKind kind;
	GStrv sources; /* one, except for MOUNT_LAYERS */
	char *target;
} Mount;

typedef enum {
	SANDBOX_NETWORK_NONE,	 /* a loopback of its own */
	SANDBOX_NETWORK_OUTSIDE, /* that, and what the host reaches beyond its loopback */
	SANDBOX_NETWORK_HOST,
} SandboxNetwork;

/* A description. Every sandbox also has /proc, a small /dev and /sys, and empty /tmp and /run. */
typedef struct {
	Identity identity;
	SandboxFeatures features;
	GStrv layers;		/* under the root, top first; with none, `upper` is the whole root */
	char *upper;		/* takes the writes; its sibling "overlay" is used as scratch */
	GPtrArray *mounts;	/* of Mount, applied in order; missing targets are made */
	GHashTable *files;	/* path -> text, written into the root before anything runs */
	GStrv environment;	/* all that the program gets */
	char *folder;		/* where it starts */
	const Machine *machine; /* of the root's programs; emulated unless it is the host's */
	char *interpreter;	/* for those, a path inside, registered with flags PF; NULL: SANDBOX_QEMU */
	SandboxNetwork network; /* set by network_open() */
	bool as_root;		/* the sandbox's root, for installing; otherwise the builder */
	bool keep_groups;	/* the caller's supplementary groups, for device nodes */
	bool interactive;	/* our standard input and output, in place of the reporter */
	bool has_terminal;	/* a controlling one of its own, unless it is interactive */
	bool allows_namespaces, allows_io_uring;
	int timeout;		  /* seconds after which it is killed; 0: none */
	const char *vital_daemon; /* borrowed; it is an error if an orphan whose name starts so is killed */
} Sandbox;

/* Tries a real sandbox with scratch files in the cache. The error names the fix. */
bool sandbox_probe(const Identity *identity, SandboxFeatures *features, GError **error);

/* The host's static qemu for a machine. */
char *sandbox_find_qemu(const Machine *machine, GError **error);

Sandbox *sandbox_new(const Identity *identity, const SandboxFeatures *features, const Machine *machine);
void sandbox_free(Sandbox *sandbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_free)

/* These copy their arguments. A mount replaces an earlier one of the same target. */
void sandbox_mount(Sandbox *sandbox, MountKind kind, const char *source, const char *target);
void sandbox_mount_layers(Sandbox *sandbox, const char *const *layers, const char *target);
void sandbox_unmount(Sandbox *sandbox, const char *target);
void sandbox_add_file(Sandbox *sandbox, const char *path, const char *text);
void sandbox_setenv(Sandbox *sandbox, const char *name, const char *value);

enum {
	SANDBOX_TIMED_OUT = 256
};

/* Runs a program from the sandbox's PATH; its standard output and error go to the reporter. Returns its
 * exit status, 128 + a signal, SANDBOX_TIMED_OUT, or -1 if it could not be started. When this returns, no
 * process or mount of the sandbox is left. */
int sandbox_run(const Sandbox *sandbox, const char *const *argv, Reporter *reporter, GError **error);

/* Calls one of our own functions inside, where it sees the sandbox's files only. */
json_t *sandbox_call(const Sandbox *sandbox, RelayFunction *function, void *data, Reporter *reporter,
		     GError **error);
