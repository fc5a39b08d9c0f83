/* A GPU's device nodes, under $PKGFERRY_DEV_FOLDER or /dev. */
#pragma once

#include "base/files.h"
#include "sandbox/sandbox.h"

/* Waits until one of `gpus`, as gpus_find() lists them, is free, and returns it. It is ours until `*lock`
 * is closed. NULL if none can be opened. */
json_t *gpu_device_take(const json_t *gpus, Fd *lock, Reporter *reporter, GError **error);

/* Gives the sandbox that GPU and no other. */
void gpu_device_add(Sandbox *sandbox, const json_t *gpu);
