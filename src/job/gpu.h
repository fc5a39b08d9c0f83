/* What the stages gpu-probe, inspect and gpu-test share. */
#pragma once

#include "gpu/settings.h"
#include "job/hooks.h"

#define GPU_HOOKS_FOLDER HOOKS_FOLDER "/gpu"

enum {
	/* With this status a probe or a test says that it cannot be run here, as in automake and autopkgtest.
	 */
	STATUS_SKIPPED = 77
};

/* Tells a recipe the job's GPU targets, if it has any, in all the ways in which recipes ask. */
void gpu_job_export_targets(const Job *job, Sandbox *sandbox);

/* Runs a command after /etc/profile, from which ROCm's packages extend PATH. Returns as sandbox_run(). */
int gpu_job_run(const Sandbox *sandbox, const char *const *prefix, const char *const *command,
		Reporter *reporter, GError **error);

/* The packages to check and test, as an object of names and paths: those that the job built, or those of
 * its `packages` input. */
json_t *gpu_job_packages(const Job *job);
