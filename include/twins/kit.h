/* A kit is a folder with all that twins need in a sandbox besides their root: the dispatcher, the disguise,
 * the routing, the profile's probes, and the file in which runs are counted. */
#pragma once

#include "base/document.h"
#include "sandbox/sandbox.h"

/* For a job without twins, whose dispatcher only starts qemu. */
bool twins_kit_write_dispatcher(const char *folder, GError **error);
void twins_kit_attach_dispatcher(const char *folder, Sandbox *sandbox);

/* What the dispatcher gives qemu as -cpu. */
void twins_kit_set_cpu(Sandbox *sandbox, const char *cpu);

/* Fills an empty folder. `files` is a tree. */
bool twins_kit_write(const char *folder, const json_t *files, GError **error);

bool twins_kit_set_routing(const char *folder, const GString *routing, GError **error);

/* Starts counting afresh. */
bool twins_kit_reset_runs(const char *folder, const Identity *identity, GError **error);

/* Whether the caller will start over if a twin falls short. Only then do interpreters run any script. */
bool twins_kit_set_building(const char *folder, bool is_building, GError **error);

/* Changes whenever the dispatcher or the disguise does. */
char *twins_kit_digest(void);

/* The file name of this machine's ld.so. */
char *twins_kit_loader(void);

/* Makes the dispatcher the sandbox's interpreter. `layers` are the twin root's. */
void twins_kit_attach(const char *folder, const char *const *layers, Sandbox *sandbox);

/* What has run since the last reset:
 *
 *   native, emulated     how many runs of each kind
 *   programs[]           {name, native, emulated, seconds, rules[]{rule, calls, seconds}}: in both, the
 *                        costliest under emulation first
 *   audited, unrepeatable, difference{twin, text}, shortfall{twin, text}      only if there are any */
json_t *twins_kit_read_runs(const char *folder, GError **error);

/* The command as the build gave it, from the /proc/PID/cmdline of a twin, of qemu or of any other process. */
GStrv twins_kit_unwrap(const char *const *argv);
