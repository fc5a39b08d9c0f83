/* The farm's loop: starts what can start, and takes in what has ended. */
#include "driver/farm/state.h"

#include <string.h>

#include "base/interrupt.h"
#include "driver/farm/history.h"
#include "driver/jobs/jobs.h"
#include "model/record.h"

enum {
	TICK_US = 250 * 1000,
	SAVE_US = 2 * G_USEC_PER_SEC,
	ATTEMPT_LIMIT = 3,
};

static Reporter *reporter_of(const Farm *farm)
{
	return farm->observer->reporter;
}

static char *first_line(const char *text)
{
	return g_strndup(text, error_summary_length(text));
}

/* Fails the step with the message's first line, and raises the exit status. */
static void step_fail(Farm *farm, Step *step, int status, const char *message)
{
	g_autofree char *reason = first_line(message);

	farm->status = MAX(farm->status, status);
	step_set_state(farm, step, STEP_FAILED, reason);
}

/* Counts on a lost host for as long as the farm waits for it. NULL if some host can run the step. */
static char *find_obstacles(const Farm *farm, const Step *step)
{
	g_autoptr(GString) obstacles = g_string_new("no host fits: ");

	for (guint i = 0; i < farm->hosts->len; i++) {
		const FarmHost *host = farm->hosts->pdata[i];
		bool is_gone = host->place.is_lost && g_get_monotonic_time() >= host->give_up;
		g_autofree char *obstacle = is_gone ? g_strdup("is out of reach")
						    : placement_obstacle(&host->place, &step->place);

		if (!obstacle)
			return NULL;
		g_string_append_printf(obstacles, "%s%s %s", i ? "; " : "", host_label(host->host), obstacle);
	}
	return g_strdup(obstacles->str);
}

/* Whether a host could ever run it. If none could, the step fails. */
static bool step_has_a_host(Farm *farm, Step *step)
{
	g_autofree char *obstacles = find_obstacles(farm, step);

	if (obstacles) {
		reporter_warn(reporter_of(farm), "cannot build %s: %s", step->name, obstacles);
		step_fail(farm, step, ERROR_HOST, obstacles);
	}
	return !obstacles;
}

/* If it is not to be started, the step fails. */
static bool step_may_start(Farm *farm, Step *step)
{
	g_autofree char *refusal = step_is_ready(step) ? history_forbids(farm, step) : NULL;

	if (refusal)
		step_fail(farm, step, ERROR_FAILED, refusal);
	return !refusal && step_has_a_host(farm, step);
}

static bool can_be_queued(const Farm *farm, const Step *step)
{
	/* Its version depends on what the first build publishes. */
	if (farm->sign_key && plan_entry_is_recheck(step->entry))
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

/* Queues every step that has no job yet, so that the plan goes on without the driver. The farm's loop then
 * finds each step's job, and only collects it. */
static void queue_ahead(Farm *farm)
{
	FarmHost *cluster = farm->hosts->pdata[0];
	g_autoptr(Connection) connection = connection_new(cluster->host, NULL);

	for (guint i = 0; i < farm->steps->len && !interrupt_is_pending(); i++) {
		Step *step = farm->steps->pdata[i];
		g_autoptr(json_t) record = NULL;

		if (!can_be_queued(farm, step))
			continue;
		step_adopt(farm, step);
		if (!step->job && step_may_start(farm, step))
			record = submit(farm, step, cluster, connection);
		else if (step->job && !step->job_has_ended && farm->options->detach)
			record = jobs_record(connection, step->job, NULL);
		if (record && farm->options->detach)
			farm->observer->detached(farm->observer, record);
	}
	farm->is_dirty = true;
}

static void start(Farm *farm, Step *step)
{
	Task *task = g_new0(Task, 1);
	FarmHost *host = (FarmHost *)step->place.host;
	const char *verb = !step->job ? "Building" : step->job_has_ended ? "Fetching" : "Attaching to";

	*task = (Task){ .kind = TASK_BUILD, .host = host, .step = step, .job = g_strdup(step->job) };
	task->waits = !farm->options->detach || step->job_has_ended;
	step->started = g_get_monotonic_time();
	step->attempts++;
	step_set_state(farm, step, STEP_RUNNING, NULL);
	document_set_string(step->entry, "host", host_label(host->host));
	reporter_step(reporter_of(farm), "%s %s%s on %s", verb, step->name,
		      step->nocheck && !farm->survey->nocheck ? " (nocheck)" : "", host_label(host->host));
	for (char **name = step->place.dependencies; *name; name++)
		g_hash_table_add(host->place.layers, g_strdup(*name));
	workers_start(farm, task);
}

/* A job that exists takes its slot at once, except on a cluster, where slots only limit the connections. */
static void follow_existing(Farm *farm, Step *step)
{
	PlacementHost *host = &step->job_host->place;

	if (farm->options->detach && !step->job_has_ended && farm_is_one_cluster(farm))
		return;
	if (step->job_host->is_cluster && host->busy_slots >= host->slots)
		return;
	placement_claim(&step->place, host);
	start(farm, step);
}

static void dispatch(Farm *farm)
{
	g_autoptr(GPtrArray) ready = g_ptr_array_new();

	for (guint i = 0; i < farm->steps->len; i++) {
		Step *step = farm->steps->pdata[i];

		if (step->state != STEP_WAITING || !step_is_ready(step))
			continue;
		if (step->job && step->job_host->place.is_lost)
			step_set_job(step, NULL, NULL);
		if (!step->job)
			step_adopt(farm, step);
		if (step->job)
			follow_existing(farm, step);
		else if (step_may_start(farm, step))
			g_ptr_array_add(ready, step);
	}
	placement_assign(ready, farm->hosts);
	for (guint i = 0; i < ready->len; i++)
		if (((Step *)ready->pdata[i])->place.host)
			start(farm, ready->pdata[i]);
}

/* The cluster drops what was queued behind a job that did not succeed. */
static void forget_jobs_from(Step *first)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();

	g_ptr_array_add(queue, first);
	for (guint i = 0; i < queue->len; i++) {
		Step *step = queue->pdata[i];

		if (!step->job)
			continue;
		g_hash_table_remove(step->job_host->jobs_by_key, step->key);
		step_set_job(step, NULL, NULL);
		g_ptr_array_extend(queue, step->dependents, NULL, NULL);
	}
}

static void requeue(Farm *farm, Step *step)
{
	if (step->job)
		json_array_append_new(document_array(step->entry, "earlier_jobs"), json_string(step->job));
	forget_jobs_from(step);
	step_set_state(farm, step, STEP_WAITING, NULL);
}

static void lose_host(Farm *farm, Task *task)
{
	FarmHost *host = task->host;
	g_autofree char *cause = first_line(task->error->message);

	if (farm->hosts->len == 1) {
		host->place.is_lost = true;
		reporter_warn(reporter_of(farm), "%s", task->error->message);
		step_fail(farm, task->step, ERROR_HOST, cause);
		return;
	}
	if (!host->place.is_lost) {
		host->place.is_lost = true;
		host->give_up =
			g_get_monotonic_time() + (gint64)connection_default_patience() * G_USEC_PER_SEC;
		reporter_warn(reporter_of(farm), "%s is lost: %s", host_label(host->host), cause);
		workers_watch(farm, host);
	}
	reporter_step(reporter_of(farm), "Moving %s off %s", task->step->name, host_label(host->host));
	task->step->attempts--;
	requeue(farm, task->step);
}

/* When the host was at fault, another gets the step. A job that was lost may also run again where it was. */
static bool try_again(Farm *farm, const Task *task, const char *message, bool was_lost)
{
	Step *step = task->step;

	if (step->attempts >= ATTEMPT_LIMIT || (farm->shows_log && farm->hosts->len == 1))
		return false;
	g_ptr_array_add(step->place.shunned, task->host);

	g_autofree char *obstacles = find_obstacles(farm, step);
	if (obstacles)
		g_ptr_array_remove(step->place.shunned, task->host);
	if (obstacles && !was_lost)
		return false;

	g_autofree char *cause = first_line(message);
	reporter_warn(reporter_of(farm), "trying %s again, after %s: %s", step->name,
		      host_label(task->host->host), cause);
	requeue(farm, step);
	if (farm_is_one_cluster(farm))
		queue_ahead(farm);
	return true;
}

/* When the failure is of that kind of host, a host of another kind gets the step. */
static bool move_on(Farm *farm, const Task *task)
{
	if (!history_moves(farm, task->step))
		return false;
	reporter_warn(reporter_of(farm), "%s failed on %s by %s, and moves to another kind of host",
		      task->step->name, host_label(task->host->host), record_cause(task->answer));
	requeue(farm, task->step);
	if (farm_is_one_cluster(farm))
		queue_ahead(farm);
	return true;
}

/* If the first build was signed, the one with check() needs another version. */
static void renew_recheck(const Farm *farm, const Step *first)
{
	for (guint i = 0; i < first->dependents->len; i++) {
		Step *step = first->dependents->pdata[i];
		g_autoptr(LocalRepo) repo = step->recipe == first->recipe
						    ? local_repo_open(farm->repo, farm->survey->arch, NULL)
						    : NULL;

		if (repo)
			step_find_key(farm, step, repo);
	}
}

static void take_record(Farm *farm, const Task *task)
{
	const json_t *record = task->answer;
	const char *message = record_error_message(record);
	int status = record_exit_status(record);

	if (status == ERROR_HOST && try_again(farm, task, message, record_status(record) == STATUS_LOST))
		return;
	if (status == ERROR_FAILED && move_on(farm, task))
		return;
	if (status == 0)
		step_set_state(farm, task->step, STEP_BUILT, NULL);
	else
		step_fail(farm, task->step, status, message);
	renew_recheck(farm, task->step);
	farm->observer->collected(farm->observer, record, step_output(farm, task->step));
	if (status == 0)
		sonames_follow(farm);
}

static void take_build(Farm *farm, Task *task)
{
	Step *step = task->step;

	if (task->job && (task->has_job || error_is(task->error, ERROR_LINK)))
		step_set_job(step, task->host, task->job);
	/* A job that was left running keeps its slot. */
	if (error_is(task->error, ERROR_INTERRUPTED) || (!task->error && !task->is_collected)) {
		if (!step->job)
			step_set_state(farm, step, STEP_WAITING, NULL);
		if (!task->error)
			farm->observer->detached(farm->observer, task->answer);
		return;
	}
	placement_release(&step->place);
	if (!task->error) {
		take_record(farm, task);
	} else if (error_is(task->error, ERROR_LINK)) {
		lose_host(farm, task);
	} else if (task->has_job || !error_is(task->error, ERROR_HOST) ||
		   !try_again(farm, task, task->error->message, false)) {
		reporter_warn(reporter_of(farm), "%s: %s", step->name, task->error->message);
		step_fail(farm, step, error_exit_status(task->error), task->error->message);
	}
}

/* A job that was moved off the host may still run there. If its step has not started again, it is adopted. */
static void welcome_back(Farm *farm, Task *news)
{
	FarmHost *host = news->host;

	farm_host_update(host, g_steal_pointer(&news->answer));
	reporter_step(reporter_of(farm), "%s is back", host_label(host->host));
	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];
		const json_t *job = g_hash_table_lookup(host->jobs_by_key, step->key);

		if (!job || record_is_finished(job) || step->state == STEP_WAITING ||
		    step->place.host == &host->place)
			continue;

		Task *task = g_new0(Task, 1);
		*task = (Task){ .kind = TASK_CANCEL,
				.host = host,
				.job = host_job_id(host->host, record_job(job)) };
		workers_start(farm, task);
	}
}

static void take_news(Farm *farm, Task *taken)
{
	g_autoptr(Task) task = taken;

	if (task->worker)
		workers_release(farm, task);
	if (task->kind == TASK_BUILD)
		take_build(farm, task);
	else if (task->kind == TASK_PACKAGING)
		placement_note_packaging(&task->step->place);
	else if (task->kind == TASK_WATCH && task->answer)
		welcome_back(farm, task);
	else if (task->kind == TASK_WATCH)
		task->host->give_up = 0;
}

static void show(const Farm *farm)
{
	g_autoptr(json_t) view = json_object();
	json_t *counts = document_object(view, "counts");
	int in_state[STEP_STATE_COUNT] = { 0 };

	for (guint i = 0; i < farm->hosts->len; i++) {
		const FarmHost *host = farm->hosts->pdata[i];

		json_array_append_new(document_array(view, "hosts"),
				      json_pack("{so sb si so}", "name",
						document_new_string(host_label(host->host)), "lost",
						host->place.is_lost, "slots", host->place.slots, "jobs",
						workers_describe(farm, host)));
	}
	for (guint i = 0; i < farm->steps->len; i++)
		in_state[((Step *)farm->steps->pdata[i])->state]++;
	for (StepState state = 0; state < STEP_STATE_COUNT; state++)
		if (in_state[state])
			document_set_integer(counts, step_state_name(state), in_state[state]);
	farm->observer->tick(farm->observer, view);
}

/* With no worker busy, a step that is ready can only be waiting for a lost host. */
static bool awaits_a_host(const Farm *farm)
{
	if (farm->options->detach || interrupt_is_pending())
		return false;
	for (guint i = 0; i < farm->steps->len; i++) {
		const Step *step = farm->steps->pdata[i];

		if (step->state == STEP_WAITING && step_is_ready(step))
			return true;
	}
	return false;
}

void farm_schedule(Farm *farm)
{
	gint64 saved = 0;
	bool has_news = true;

	for (guint i = 0; i < farm->hosts->len; i++)
		if (((FarmHost *)farm->hosts->pdata[i])->place.is_lost)
			workers_watch(farm, farm->hosts->pdata[i]);
	if (farm_is_one_cluster(farm))
		queue_ahead(farm);
	for (;;) {
		if ((has_news || !farm->busy_workers) && !interrupt_is_pending())
			dispatch(farm);
		if (!farm->busy_workers && !awaits_a_host(farm))
			return;
		farm->is_dirty |= farm_twins_update_plan(farm);
		if (farm->is_dirty && g_get_monotonic_time() - saved > SAVE_US) {
			farm_save_plan(farm);
			saved = g_get_monotonic_time();
		}
		if (!farm->shows_log)
			show(farm);

		Task *task = g_async_queue_timeout_pop(farm->news, TICK_US);
		has_news = task;
		for (; task; task = g_async_queue_try_pop(farm->news))
			take_news(farm, task);
	}
}
