/* The AMD GPUs of this host, from the topology that the kernel's KFD driver publishes. */
#pragma once

#include "base/document.h"
#include "base/files.h"
#include "sandbox/sandbox.h"

/* $PKGFERRY_KFD_TOPOLOGY, or the kernel's folder. */
const char *gpus_topology_folder(void);

/* In the order of their nodes: {node, target, render_minor, device_id, override}. `target` is a canonical
 * ID that leaves xnack open, as each process picks its own mode; it is absent where the kernel is too old
 * to tell. `override` is the processor that HSA_OVERRIDE_GFX_VERSION in `environment` makes of it. A node
 * that cannot be read is left out, as the runtime leaves it out. */
json_t *gpus_find(const char *topology, const char *const *environment);

/* The target for which the runtime looks for code on that GPU, or NULL. Borrowed. */
const char *gpu_effective_target(const json_t *gpu);

/* "8 x gfx90a:sramecc+, gfx1100", or "" for none. */
char *gpus_describe(const json_t *gpus);

/* A GPU's device nodes, under $PKGFERRY_DEV_FOLDER or /dev. */

/* Waits until one of `gpus`, as gpus_find() lists them, is free, and returns it. It is ours until `*lock`
 * is closed. NULL if none can be opened. */
json_t *gpu_device_take(const json_t *gpus, Fd *lock, Reporter *reporter, GError **error);

/* Gives the sandbox that GPU and no other. */
void gpu_device_add(Sandbox *sandbox, const json_t *gpu);
