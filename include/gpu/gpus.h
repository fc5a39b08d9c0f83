/* This host's GPUs, and how a sandbox gets one. What differs between vendors is behind gpu/vendor.h. */
#pragma once

#include "base/document.h"
#include "base/files.h"
#include "inspect/target.h"
#include "sandbox/sandbox.h"

/* Those that a program with this environment may use, as pkgferry-formats(5) has them. `target` is a
 * canonical ID, and is absent where the driver does not tell. */
json_t *gpus_find(const char *const *environment);

/* Why gpus_find() has no GPU of that vendor, or NULL if the host simply has none. */
char *gpus_explain_absence(Vendor vendor, const char *const *environment);

/* Whether this is a Slurm job that has been given no GPU, so that any in sight are other jobs'. */
bool gpus_are_withheld(const char *const *environment);

/* Of a GPU, or of a record's `gpu`. */
Vendor gpu_vendor(const json_t *gpu);

/* The target for which the runtime looks for code on that GPU, or NULL. Borrowed. */
const char *gpu_effective_target(const json_t *gpu);

/* Why that may be NULL. */
const char *gpu_explain_unknown(Vendor vendor);

/* "8 x gfx90a:sramecc+, gfx1100", or "" for none. */
char *gpus_describe(const json_t *gpus);

/* Hands a build its targets, in the variables that build systems read. */
void gpu_targets_export(Sandbox *sandbox, const char *const *targets);

/* Whether the builder could open the GPU's device nodes. The caller has called identity_enter(). */
bool gpu_device_check(const json_t *gpu, const Identity *identity, GError **error);

/* Waits until one of `gpus`, as gpus_find() lists them, is free, and returns it. It is ours until `*lock`
 * is closed. NULL if the builder could open none. */
json_t *gpu_device_take(const json_t *gpus, const Identity *identity, Fd *lock, Reporter *reporter,
			GError **error);

/* Gives the sandbox that GPU and no other, with what it needs of the host's driver. */
bool gpu_device_add(Sandbox *sandbox, const json_t *gpu, GError **error);
