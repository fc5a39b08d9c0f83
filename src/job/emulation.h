/* The emulated processor, and the time limits of tests. Both do nothing in a native build. */
#pragma once

#include "job/job.h"

/* Adds qemu's version and processor to the facts of the host. Fails if the job needs a qemu and has none. */
bool emulation_describe(const Job *job, json_t *host, GError **error);

/* For a sandbox that has its twins, if there are any. */
bool emulation_enter(Job *job, Sandbox *sandbox, GError **error);
