/* The stages of a job, in their order. To add one, give it a row here and write its function in this folder.
 */
#pragma once

#include "gpu/settings.h"
#include "job/job.h"

enum {
	FOR_DESCRIBE = 1 << ACTION_DESCRIBE,
	FOR_BUILD = 1 << ACTION_BUILD,
	FOR_GPU_TEST = 1 << ACTION_GPU_TEST,
	FOR_SURVEY = 1 << 8, /* a describe job that goes on to choose twins */
	FOR_MAKING = 1 << 9, /* a build that makes twins */
	NOT_FOR_MAKING = 1 << 10,
};

#define STAGES(ROW)                                                                                          \
	ROW("host", stage_host, FOR_DESCRIBE | FOR_BUILD | FOR_GPU_TEST)                                     \
	ROW("upstream", stage_upstream, FOR_BUILD)                                                           \
	ROW("twin-needs", stage_twin_needs, FOR_MAKING)                                                      \
	ROW("base", stage_base, FOR_DESCRIBE | FOR_BUILD | FOR_GPU_TEST)                                     \
	ROW("patch", stage_patch, FOR_DESCRIBE | FOR_BUILD | FOR_GPU_TEST)                                   \
	ROW("describe", stage_describe, FOR_DESCRIBE | FOR_BUILD)                                            \
	ROW("gather", stage_gather, FOR_DESCRIBE)                                                            \
	ROW("root", stage_root, FOR_BUILD | FOR_SURVEY)                                                      \
	ROW("twins", stage_twins, FOR_BUILD | FOR_SURVEY)                                                    \
	ROW("gpu-probe", stage_gpu_probe, FOR_BUILD | NOT_FOR_MAKING)                                        \
	ROW("sources", stage_sources, FOR_BUILD)                                                             \
	ROW("twin-start", stage_twin_start, FOR_MAKING)                                                      \
	ROW("build", stage_build, FOR_BUILD)                                                                 \
	ROW("collect", stage_collect, FOR_BUILD)                                                             \
	ROW("twin-keep", stage_twin_keep, FOR_MAKING)                                                        \
	ROW("inspect", stage_inspect, FOR_BUILD | FOR_GPU_TEST | NOT_FOR_MAKING)                             \
	ROW("namcap", stage_namcap, FOR_BUILD)                                                               \
	ROW("gpu-load", stage_gpu_load, FOR_BUILD | NOT_FOR_MAKING)                                          \
	ROW("gpu-test", stage_gpu_test, FOR_BUILD | FOR_GPU_TEST | NOT_FOR_MAKING)

#define CLOSING_STAGES(ROW)                                                                                  \
	ROW("twins", stage_twin_runs, FOR_BUILD)                                                             \
	ROW("diagnose", stage_diagnose, FOR_BUILD)                                                           \
	ROW("caches", stage_caches, FOR_BUILD)                                                               \
	ROW("logs", stage_logs, FOR_BUILD)

typedef bool StageFunction(Job *job, GError **error);
#define STAGE_DECLARATION(name, function, actions) StageFunction function;
STAGES(STAGE_DECLARATION)
CLOSING_STAGES(STAGE_DECLARATION)

/* The build stage runs the first, which runs the second until no twin has fallen short. */
StageFunction build_with_twins, build_once;

/* A root with the job's packages and `names`, but without the makedepends, as on a user's system. */
Root *gpu_test_root(Job *job, const char *const *names, GError **error);

/* For the gather stage: a tree of packages that stand in for those that a recipe will make. */
json_t *gather_stand_ins(const Srcinfo *srcinfo, const char *arch);

/* Resolves the roots of both GPU tests, if the build may come to need them. */
void gpu_test_gather(Job *job);
void twin_sample_gather(const Job *job);
void gpu_load_gather(Job *job, const GpuSettings *settings);

#define GPU_HOOKS_FOLDER HOOKS_FOLDER "/gpu"

enum {
	EXIT_SKIPPED = 77 /* a probe or a test cannot be run here, as in automake and autopkgtest */
};

/* Runs the stages of the request's action until one fails, and leaves the outcome in the saved record's
 * `outcome` and `error`. */
void stages_run(Job *job);

/* Runs the closing stages, in a new worker, however the first one ended. The record has its outcome and
 * the log is complete but for what these print. Their errors are only warnings. */
void stages_close(Job *job);
