/* What a request says about GPU code and the checks of its packages. An option wins over the port's
 * setting, and that over the profile's. The driver parses them to refuse bad ones early. */
#pragma once

#include "base/document.h"

/* The packages in which the load test looks for a runtime. */
#define GPU_HIP_PACKAGE "hip-runtime-amd"
#define GPU_HSA_PACKAGE "hsa-rocr"

typedef struct {
	GStrv targets;	 /* canonical; empty if none are set */
	bool needs_code; /* a profile's targets are for all recipes, so they alone do not ask for any */
	GStrv exceptions, machine_exceptions;
	const char *compiler; /* borrowed; NULL: the probe looks for one */

	bool loads; /* on the virtual GPU */
	bool needs_gpu;
	const char *test_host; /* borrowed; NULL: the job's own */
	GStrv test_prefix, test_depends;
	gint64 test_timeout; /* seconds */
} GpuSettings;

GpuSettings *gpu_settings_parse(const json_t *request, GError **error);
void gpu_settings_free(GpuSettings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpuSettings, gpu_settings_free)
