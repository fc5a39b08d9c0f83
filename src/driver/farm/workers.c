/* The threads that talk to hosts. They read the farm, and change only their own task. */
#include "driver/farm/state.h"

#include <string.h>

#include "base/interrupt.h"
#include "driver/jobs/delivery.h"
#include "driver/jobs/downloads.h"
#include "driver/jobs/jobs.h"

enum {
	MOVE_PATIENCE = 30, /* seconds, before a silent host's job goes to another */
	WATCH_PAUSE_MS = 5000,
	ACTIVITY_SIZE = 200,
};

struct Worker {
	Reporter reporter;
	const Farm *farm;
	FarmHost *host;
	GThread *thread;
	GAsyncQueue *tasks;
	const Task *task; /* the farm's thread keeps this */

	Step *building; /* until the farm has heard that it is packaging */
	bool has_build_function;

	GMutex mutex;
	char activity[ACTIVITY_SIZE];
};

void task_free(Task *task)
{
	g_free(task->job);
	json_decref(task->answer);
	g_clear_error(&task->error);
	g_free(task);
}

static void set_activity(Worker *worker, const char *text, size_t size)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->mutex);

	g_snprintf(worker->activity, ACTIVITY_SIZE, "%.*s", (int)MIN(size, ACTIVITY_SIZE), text);
}

static void on_message(Reporter *reporter, ReportKind kind, const char *text)
{
	Worker *worker = (Worker *)reporter;

	if (kind == REPORT_WARNING)
		reporter_warn(worker->farm->observer->reporter, "%s", text);
	set_activity(worker, text, error_summary_length(text));
}

static bool says(const char *data, size_t size, const char *words)
{
	return memmem(data, size, words, strlen(words));
}

/* A recipe without build() may do all its work in package(). A line that is missed only costs time. */
static void look_for_packaging(Worker *worker, const char *data, size_t size)
{
	worker->has_build_function |= says(data, size, " Starting build()...");
	if (!says(data, size,
		  worker->has_build_function ? " Entering fakeroot environment..." : " Tidying install..."))
		return;

	Task news = { .kind = TASK_PACKAGING, .step = g_steal_pointer(&worker->building) };
	g_async_queue_push(worker->farm->news, g_memdup2(&news, sizeof(news)));
}

/* Keeps the last whole line that has any text. */
static void on_output(Reporter *reporter, const char *data, size_t size)
{
	const char *end = memrchr(data, '\n', size);

	if (((Worker *)reporter)->building)
		look_for_packaging((Worker *)reporter, data, size);
	while (end && end > data && g_ascii_isspace(end[-1]))
		end--;
	if (!end || end == data)
		return;

	const char *before = memrchr(data, '\n', end - data);
	const char *start = before ? before + 1 : data;
	set_activity((Worker *)reporter, start, end - start);
}

static void on_progress(Reporter *reporter, const char *label, int64_t done, int64_t total)
{
	g_autofree char *share =
		total > 0 ? g_strdup_printf(" %.0f%%", 100.0 * (double)done / (double)total) : NULL;
	g_autofree char *text = g_strconcat(label, share, NULL);

	if (text)
		set_activity((Worker *)reporter, text, strlen(text));
}

static void build(const Farm *farm, Task *task, Connection *connection)
{
	/* A host that a new connection cannot reach is as lost as one that went silent. */
	if (!connection_hello(connection, &task->error)) {
		if (error_is(task->error, ERROR_HOST))
			error_recode(&task->error, ERROR_LINK);
		return;
	}
	if (!task->job)
		task->answer = step_submit(farm, task->step, &task->job, connection, &task->error);
	else if (!task->waits && downloads_serve(connection, task->job, &task->error))
		task->answer = jobs_record(connection, task->job, &task->error);
	task->has_job = !task->error;
	if (task->error || !task->waits)
		return;

	json_decref(task->answer);
	task->answer = delivery_run(connection, task->job,
				    &(Delivery){ step_output(farm, task->step), farm->repo, farm->sign_key },
				    &task->error);
	task->is_collected =
		task->answer && step_publish(farm, task->step, task->host, task->answer, &task->error);
	if (task->is_collected)
		farm_twins_follow(farm, task->answer, connection);
}

/* The worker itself in its queue tells it to end. */
static void *work(void *data)
{
	Worker *worker = data;
	const Farm *farm = worker->farm;
	Reporter *reporter = farm->shows_log ? farm->observer->reporter : &worker->reporter;
	g_autoptr(Connection) connection = connection_new(worker->host->host, reporter);

	if (farm->hosts->len > 1)
		connection_set_patience(connection, MIN(MOVE_PATIENCE, connection_default_patience()));
	for (void *next; (next = g_async_queue_pop(worker->tasks)) != worker;) {
		Task *task = next;

		worker->building = task->step;
		worker->has_build_function = false;
		if (task->kind == TASK_BUILD)
			build(farm, task, connection);
		else
			task->answer = jobs_cancel(connection, task->job, &task->error);
		g_async_queue_push(farm->news, task);
	}
	return NULL;
}

static Worker *worker_new(const Farm *farm, FarmHost *host)
{
	Worker *worker = g_new0(Worker, 1);

	worker->reporter = (Reporter){ on_message, on_output, on_progress };
	worker->farm = farm;
	worker->host = host;
	worker->tasks = g_async_queue_new();
	g_mutex_init(&worker->mutex);
	worker->thread = g_thread_new("worker", work, worker);
	return worker;
}

void worker_free(Worker *worker)
{
	g_async_queue_push(worker->tasks, worker);
	g_thread_join(worker->thread);
	g_async_queue_unref(worker->tasks);
	g_mutex_clear(&worker->mutex);
	g_free(worker);
}

void workers_start(Farm *farm, Task *task)
{
	for (guint i = 0; i < farm->workers->len && !task->worker; i++) {
		Worker *worker = farm->workers->pdata[i];

		if (worker->host == task->host && !worker->task)
			task->worker = worker;
	}
	if (!task->worker) {
		task->worker = worker_new(farm, task->host);
		g_ptr_array_add(farm->workers, task->worker);
	}
	task->worker->task = task;
	set_activity(task->worker, "", 0);
	farm->busy_workers++;
	g_async_queue_push(task->worker->tasks, task);
}

void workers_release(Farm *farm, const Task *task)
{
	task->worker->task = NULL;
	farm->busy_workers--;
}

json_t *workers_describe(const Farm *farm, const FarmHost *host)
{
	json_t *jobs = json_array();

	for (guint i = 0; i < farm->workers->len; i++) {
		Worker *worker = farm->workers->pdata[i];
		const Step *step = worker->host == host && worker->task ? worker->task->step : NULL;

		if (!step)
			continue;

		G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->mutex);
		json_array_append_new(
			jobs, json_pack("{ss sf so}", "name", step->name, "seconds",
					(double)(g_get_monotonic_time() - step->started) / G_USEC_PER_SEC,
					"activity", document_new_string(worker->activity)));
	}
	return jobs;
}

/* A watcher may hang in ssh for longer than the farm lasts, so it owns all that it uses. */
typedef struct {
	Host *host;
	json_t *call;
	Task *task;
	GAsyncQueue *news;
} Watcher;

static void *watch(void *data)
{
	g_autofree Watcher *watcher = data;
	g_autoptr(Host) host = watcher->host;
	g_autoptr(json_t) call = watcher->call;
	g_autoptr(GAsyncQueue) news = watcher->news;

	while (!watcher->task->answer && interrupt_sleep(WATCH_PAUSE_MS, NULL)) {
		g_autoptr(Connection) connection = connection_new(host, NULL);

		connection_set_patience(connection, 0);
		watcher->task->answer = connection_call(connection, json_incref(call), NULL);
		if (connection_is_refused(connection))
			break;
	}
	g_async_queue_push(news, watcher->task);
	return NULL;
}

void workers_watch(Farm *farm, FarmHost *host)
{
	Host *own = host_find(host->host->name, host->host->agent_path, NULL);

	if (!own)
		return;

	Watcher watcher = { own, json_deep_copy(host->question), g_new0(Task, 1),
			    g_async_queue_ref(farm->news) };
	*watcher.task = (Task){ .kind = TASK_WATCH, .host = host };
	g_thread_unref(g_thread_new("watcher", watch, g_memdup2(&watcher, sizeof(watcher))));
}
