/* What `doctor` and `host` share: asking a host's agent for its checks, and showing them. */
#pragma once

#include "driver/host/host.h"

typedef struct {
	char *profile, *arch, *agent_path;
	gboolean json;
	GOptionEntry entries[5];
} ExamineOptions;

/* The options that fill the struct. */
const GOptionEntry *examine_options_entries(ExamineOptions *options);
void examine_options_clear(ExamineOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExamineOptions, examine_options_clear)

/* The call that asks a host about the chosen profile. */
json_t *examine_call(const ExamineOptions *options, GError **error);

/* Returns {name, host, version, checks[]}; NULL if no agent answers. */
json_t *examine_host(const Host *host, const json_t *call, GError **error);

/* The GPUs that the host of that name had when it was last examined; NULL if it never was. */
json_t *examine_last_gpus(const char *name);

/* Prints such a report, and does nothing with --json. */
void examine_show(const json_t *report, const ExamineOptions *options);

/* Prints {ok, hosts[]} with --json, and returns the exit status. A report may be {name, error}. */
int examine_finish(json_t *reports, const ExamineOptions *options);
