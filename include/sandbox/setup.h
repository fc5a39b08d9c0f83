/* The steps that make a sandbox.  */
#pragma once

#include "base/error.h"
#include "base/files.h"
#include "base/machine.h"
#include "sandbox/sandbox.h"

/* Reports errno as the kernel's refusal to do `what`, with the likely fix. Returns false. */
bool setup_refused(const char *what, GError **error);

/* The same for a folder that could not be given to a subordinate id. */
bool setup_owner_refused(const char *folder, GError **error);

/* The rest runs in the sandbox's first process, in this order. */

/* Mounts that are made and not yet attached. */
typedef struct OpenMounts OpenMounts;

/* Opens what is to be mounted. This comes first, while the process can still reach the caller's files. */
OpenMounts *setup_open_mounts(const Sandbox *sandbox, GError **error);

/* As the sandbox's root: makes the mounts, and leaves the host's file system behind. */
bool setup_enter_root(const Sandbox *sandbox, OpenMounts *opened, GError **error);

/* Mounts a file system where nobody sees it, and returns a descriptor that keeps it alive, or -1. */
int setup_detached_mount(const char *type, unsigned long flags, const char *options);

/* Registers the interpreter for the machine's programs in a binfmt_misc instance. */
bool setup_register_interpreter(int binfmt, const Machine *machine, const char *interpreter, GError **error);

/* In the program's process: gives up the sandbox's powers and installs the seccomp filter. */
bool setup_confine(const Sandbox *sandbox, GError **error);

bool setup_emulates(const Sandbox *sandbox);

/* Checks for an entry in the host's own binfmt_misc that works inside a sandbox. */
bool setup_check_host_binfmt(const Machine *machine, GError **error);

/* The ends of a pseudo-terminal, or -1. */
typedef struct {
	int outer, inner;
} Terminal;

bool terminal_open(Terminal *terminal, GError **error);

/* In the program's process: makes it the controlling terminal, if it is open. */
bool terminal_take(const Terminal *terminal, GError **error);

/* Keeps its users from blocking, until `event` can be read. */
void terminal_serve_until(const Terminal *terminal, int event);

/* The processor that an emulated build sees. These run in the sandbox's first process, inside its root. */
#define CPU_TOPOLOGY "/sys/devices/system/cpu"

/* The first comes before /proc is attached, and the second after. */
bool processor_describe(const Machine *machine, GError **error);
bool processor_cover_proc(GError **error);
