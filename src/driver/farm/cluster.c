/* Hands a whole plan to a cluster. The farm's loop then finds each step's job, and only collects it. */
#include "driver/farm/state.h"

#include "base/interrupt.h"
#include "driver/jobs/jobs.h"

bool farm_is_one_cluster(const Farm *farm)
{
	return farm->hosts->len == 1 && ((FarmHost *)farm->hosts->pdata[0])->is_cluster;
}

static bool can_be_queued(const Farm *farm, const Step *step)
{
	/* Its version depends on what the first build publishes. */
	if (farm->sign_key && document_flag(step->entry, "recheck"))
		return false;
	for (guint i = 0; i < step->after->len; i++) {
		const Step *earlier = step->after->pdata[i];

		if (!earlier->job || earlier->job_has_failed)
			return false;
	}
	return step->state == STEP_WAITING && !step->job;
}

static json_t *submit(Farm *farm, Step *step, FarmHost *cluster, Connection *connection)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *job = NULL;
	json_t *record = step_submit(farm, step, &job, connection, &error);

	if (record) {
		step_set_job(step, cluster, job);
		reporter_step(farm->observer->reporter, "Queued %s as %s", step->name, job);
	} else if (!error_is(error, ERROR_INTERRUPTED)) {
		cluster->place.is_lost = error_is(error, ERROR_LINK);
		reporter_warn(farm->observer->reporter, "cannot queue %s: %s", step->name, error->message);
		step_fail(farm, step, error_exit_status(error), error->message);
	}
	return record;
}

void farm_queue_ahead(Farm *farm)
{
	FarmHost *cluster = farm->hosts->pdata[0];
	g_autoptr(Connection) connection = connection_new(cluster->host, NULL);

	for (guint i = 0; i < farm->steps->len && !interrupt_is_pending(); i++) {
		Step *step = farm->steps->pdata[i];
		g_autoptr(json_t) record = NULL;

		if (!can_be_queued(farm, step))
			continue;
		step_adopt(farm, step);
		if (!step->job && step_has_a_host(farm, step))
			record = submit(farm, step, cluster, connection);
		else if (step->job && !step->job_has_ended && farm->options->detach)
			record = jobs_record(connection, step->job, NULL);
		if (record && farm->options->detach)
			farm->observer->detached(farm->observer, record);
	}
	farm->is_dirty = true;
}
