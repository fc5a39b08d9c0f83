/* The AMD GPUs of this host, from the topology that the kernel's KFD driver publishes. */
#pragma once

#include "base/document.h"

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
