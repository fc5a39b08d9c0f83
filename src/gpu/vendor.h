/* All that gpus.c and device.c know of a vendor. */
#pragma once

#include "gpu/gpus.h"

typedef struct {
	/* Its GPUs in its runtime's order, each with a `uuid` if it has one. */
	json_t *(*list)(const char *const *environment);
	/* The variables that narrow this list, one after the other. */
	const char *const *selectors;
	/* A new text on why the list is empty although there may be a GPU, or NULL. It may be NULL itself. */
	char *(*explain_absence)(const char *const *environment);
	const char *unknown_target, *absent_node; /* what to do about these */

	/* A GPU's own node and those that all share, relative to /dev. */
	char *(*own_node)(const json_t *gpu);
	const char *const *shared_nodes;
	/* Adds what the test needs besides those. */
	bool (*equip)(Sandbox *sandbox, const json_t *gpu, GError **error);

	void (*export_targets)(Sandbox *sandbox, char **targets);
} GpuVendor;

extern const GpuVendor gpu_amd, gpu_nvidia;
extern const GpuVendor *const gpu_vendors[VENDORS];

/* The folder that a variable names in place of the system's. */
const char *gpu_folder(const char *const *environment, const char *variable, const char *usual);

/* Under $PKGFERRY_DEV_FOLDER or /dev. */
char *gpu_node_path(const char *const *environment, const char *name);

/* A runtime neither uses nor counts a GPU whose node is absent, or is forbidden by the cgroup. */
bool gpu_is_counted(const json_t *gpu, const char *const *environment);

/* The card at a PCI address, from its `information` in /proc and nvidia-smi's answer. NULL if it is not for
 * use. */
json_t *nvidia_describe(const char *address, const char *information, const char *answer);
