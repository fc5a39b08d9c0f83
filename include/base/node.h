/* The machine that this process runs on, which may share its cache and its jobs' folders with others.
 *
 * Whatever belongs to the sandbox's ids lies in its scratch folder, since shared file systems refuse those
 * ids. That is the cache itself, if it is on a local disk and the machine is in no cluster. Otherwise it is a
 * private folder in hosts.conf's Scratch, or in the temporary folder. */
#pragma once

#include "base/files.h"

/* Holds for this process and its children. Call it before the others. `scratch` may be NULL. */
void node_configure(const char *scratch, bool is_in_cluster);

/* Slurm's name for it in a job of a cluster, and otherwise NULL. */
const char *node_name(void);

/* Whether it is in a cluster, but in none of its jobs. */
bool node_is_login(void);

/* Makes the scratch folder if need be. */
const char *node_scratch(GError **error);

/* Joins its NULL-terminated arguments onto that. If there is none, the path is one that cannot be made. */
#define paths_scratch(...) g_build_filename(node_scratch(NULL) ?: "/dev/null/scratch", __VA_ARGS__)

/* Whether the scratch folder is not the cache. */
bool node_scratch_is_apart(void);

/* Whether a folder that once was the scratch folder is still there, and ours. */
bool node_owns(const char *scratch);

/* Has this process use such a folder. */
void node_return_to(const char *scratch);

/* Call it after identity_enter() and before any layer is used. It drops all that a cleaner of temporary
 * folders may have damaged, and keeps systemd's away for as long as this process lives. */
bool node_enter_scratch(GError **error);

/* A temporary folder in it. */
Scratch *node_temporary(GError **error);
