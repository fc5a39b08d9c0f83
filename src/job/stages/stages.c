#include "job/stages/stages.h"

#include "job/folder.h"
#include "job/gc/gc.h"
#include "model/downloads.h"

typedef struct {
	const char *name;
	StageFunction *run;
	unsigned actions;
} Stage;

#define STAGE_ROW(name, function, actions) { name, function, actions },
static const Stage stages[] = { STAGES(STAGE_ROW){ NULL } };
static const Stage closing_stages[] = { CLOSING_STAGES(STAGE_ROW){ NULL } };

static bool applies(const Stage *stage, const Job *job)
{
	unsigned kinds =
		1U << request_action(job->request) | (request_surveys_twins(job->request) ? FOR_SURVEY : 0) |
		(request_making(job->request) && request_action(job->request) == ACTION_BUILD ? FOR_MAKING
											      : 0);

	return stage->actions & kinds && !(kinds & FOR_MAKING && stage->actions & NOT_FOR_MAKING);
}

static bool run_timed(const Stage *stage, Job *job, GError **error)
{
	gint64 start = g_get_monotonic_time();

	record_stage_set(job->record, stage->name);
	if (stage->run == stage_sources || stage->run == stage_build || stage->run == stage_collect)
		gc_make_room(
			&(Room){ .is_building = true, .may_ask_servers = request_may_download(job->request) },
			job->reporter);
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
			  g_get_host_name(), request_action_text(job->request));
	if (error)
		job_folder_set_failure(job->record, error);
	else
		record_outcome_set(job->record, STATUS_OK);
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
