#include "job/stages/stages.h"

#include <string.h>

#include "base/settings.h"
#include "job/folder.h"
#include "job/recipe_watch.h"
#include "model/record.h"

typedef struct {
	const char *name;
	const char *actions; /* those of a request that it is part of */
	StageFunction *run;
} Stage;

static bool stage_watched_build(Job *job, GError **error)
{
	return recipe_watch_during(job, stage_build_with_twins, error);
}

/* clang-format off */
static const Stage stages[] = {
	{ "host",      "describe build gpu-test", stage_host },
	{ "upstream",  "build",                   stage_upstream },
	{ "base",      "describe build gpu-test", stage_base },
	{ "patch",     "describe build gpu-test", stage_patch },
	{ "describe",  "describe build",          stage_describe },
	{ "root",      "build",                   stage_root },
	{ "twins",     "build",                   stage_twins },
	{ "gpu-probe", "build",                   stage_gpu_probe },
	{ "sources",   "build",                   stage_sources },
	{ "build",     "build",                   stage_watched_build },
	{ "collect",   "build",                   stage_collect },
	{ "inspect",   "build gpu-test",          stage_inspect },
	{ "namcap",    "build",                   stage_namcap },
	{ "gpu-test",  "build gpu-test",          stage_gpu_test },
	{ NULL },
};

static const Stage closing_stages[] = {
	{ "twins",    "build",          stage_twin_runs },
	{ "diagnose", "build",          stage_diagnose },
	{ "caches",   "build",          stage_caches },
	{ "logs",     "build",          stage_logs },
	{ NULL },
};
/* clang-format on */

static bool applies(const Stage *stage, const Job *job)
{
	g_auto(GStrv) actions = settings_split(stage->actions);

	return g_strv_contains((const char *const *)actions, document_text(job->request, "action"));
}

static bool run_timed(const Stage *stage, Job *job, GError **error)
{
	gint64 start = g_get_monotonic_time();

	record_stage_set(job->record, stage->name);
	bool ok = job_folder_save(job->record, error) && stage->run(job, error);
	gint64 milliseconds = (g_get_monotonic_time() - start) / 1000;
	json_array_append_new(
		record_stages_open(job->record),
		json_pack("{ss sf}", "name", stage->name, "seconds", (double)milliseconds / 1000));
	reporter_progress(job->reporter, NULL, 0, 0);
	return ok;
}

/* If the record has outgrown its limit or the disk, the last one that was saved tells of that. */
static void save_outcome(const Job *job)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) saved =
		job_folder_save(job->record, &error) ? NULL : job_folder_load(job->id, NULL);

	if (saved) {
		job_folder_set_failure(saved, error);
		job_folder_save(saved, NULL);
	}
}

void stages_run(Job *job)
{
	g_autoptr(GError) error = NULL;
	const Stage *stage = stages;

	while (stage->name && (!applies(stage, job) || run_timed(stage, job, &error)))
		stage++;
	if (!json_array_size(record_stages(job->record)) && !error)
		error_set(&error, ERROR_HOST, "the pkgferry on %s does not know the action '%s'\nUpgrade it.",
			  g_get_host_name(), document_text(job->request, "action"));
	if (error)
		job_folder_set_failure(job->record, error);
	else
		document_set_string(job->record, "outcome", "ok");
	save_outcome(job);
}

void stages_close(Job *job)
{
	for (const Stage *stage = closing_stages; stage->name; stage++) {
		g_autoptr(GError) error = NULL;
		if (applies(stage, job) && !(stage->run(job, &error) && job_folder_save(job->record, &error)))
			reporter_warn(job->reporter, "%s: %s", stage->name, error->message);
	}
}
