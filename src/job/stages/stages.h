/* The stages of a job, one file each. src/job/stages/stages.c has their order. */
#pragma once

#include "job/job.h"

typedef bool StageFunction(Job *job, GError **error);

StageFunction stage_host;
StageFunction stage_upstream;
StageFunction stage_base;
StageFunction stage_patch;
StageFunction stage_describe;
StageFunction stage_root;
StageFunction stage_gpu_probe;
StageFunction stage_sources;
StageFunction stage_twins;
StageFunction stage_build;
StageFunction stage_build_with_twins;
StageFunction stage_twin_runs;
StageFunction stage_collect;
StageFunction stage_inspect;
StageFunction stage_gpu_test;
StageFunction stage_namcap;
StageFunction stage_diagnose;
StageFunction stage_caches;
StageFunction stage_logs;

/* Runs the stages of the request's action until one fails, and leaves the outcome in the saved record's
 * `outcome` and `error`. */
void stages_run(Job *job);

/* Runs the closing stages, in a new worker, however the first one ended. The record has its outcome and
 * the log is complete but for what these print. Their errors are only warnings. */
void stages_close(Job *job);
