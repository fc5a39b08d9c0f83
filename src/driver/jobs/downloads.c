#include "driver/jobs/downloads.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "driver/jobs/jobs.h"
#include "model/downloads.h"
#include "model/permit.h"
#include "model/record.h"
#include "model/request.h"
#include "store/errands.h"

enum {
	PERMIT_SIZE_LIMIT = 16 * 1024 * 1024
};

static const Host this_machine = { .memory = -1 };

const Host *downloads_host(const Host *host)
{
	return host->downloads_by_driver ? &this_machine : host;
}

json_t *downloads_ask_offers(const Host *host, const Profile *profile, json_t *dependencies,
			     json_t *unexplained, GError **error)
{
	g_autoptr(Connection) connection = connection_new(downloads_host(host), NULL);

	connection_set_patience(connection, 0);
	if (!jobs_upload(connection, profile_files(profile->document), error))
		return NULL;
	json_t *call = call_new(CALL_OFFERS, NULL);
	call_profile_set(call, json_deep_copy(profile->document));
	profile_restore_mirrors(call_profile(call));
	call_is_offline_set(call, profile->is_offline);
	call_dependencies_set(call, json_incref(dependencies));
	call_unexplained_set(call, json_incref(unexplained));
	return connection_call(connection, call, error);
}

static char *permit_path(const char *id)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_state("permits", stem, NULL);
}

/* It has the mirrors' passwords. */
static bool save_permit(const json_t *request, GError **error)
{
	g_autofree char *path = permit_path(request_job(request));
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(json_t) permit = permit_new(request);
	g_autofree char *text = document_format(permit);

	return folder_make(folder, error) && file_write(path, text, -1, 0600, error);
}

bool downloads_are_ours(const char *id)
{
	g_autofree char *path = permit_path(id);

	return file_exists(path);
}

void downloads_forget(const char *id)
{
	g_autofree char *path = permit_path(id);

	unlink(path);
}

/* However the describe job has ended, the build says what is wrong. */
static bool gather(Connection *connection, json_t *request, GError **error)
{
	g_autoptr(json_t) describe = json_deep_copy(request);

	request_renew(describe, connection_host(connection)->name);
	request_farm_upstream_set(describe, json_incref(request_farm_upstream(request)));
	request_gathers_set(describe, true);
	/* It would wait for the job that has that copy now. */
	json_object_del(request_options(describe), "copy");
	reporter_step(connection_reporter(connection), "Gathering what %s needs for %s...",
		      host_label(connection_host(connection)), request_name(request));
	g_autoptr(json_t) record = jobs_describe(connection, describe, error);
	request_answers_set(request, json_incref(request_answers(record_request(record))));
	return record != NULL;
}

bool downloads_prepare(Connection *connection, json_t *request, GError **error)
{
	bool gathers = request_action(request) == ACTION_DESCRIBE && request_gathers(request);

	request_downloads_set(request, NULL);
	if (!connection_host(connection)->downloads_by_driver)
		return true;
	request_sends_errands_set(request, true);
	if (gathers)
		request_gathers_set(request, true);
	return (request_action(request) != ACTION_BUILD || gather(connection, request, error)) &&
	       save_permit(request, error);
}

static bool pass_on(const Frame *frame, void *reporter, GError **error G_GNUC_UNUSED)
{
	const json_t *event = frame->message;

	if (event_kind(event) == EVENT_MESSAGE)
		reporter_say(reporter, (ReportKind)event_report_kind(event), "%s", event_label(event));
	if (event_kind(event) == EVENT_PROGRESS)
		reporter_progress(reporter, event_label(event), event_done(event), event_total(event));
	return true;
}

typedef struct {
	json_t *call;
	Reporter *reporter;
} Order;

static json_t *make_order(Wire *wire, void *data, GError **error)
{
	const Order *order = data;

	return call_make(wire, order->call, pass_on, order->reporter, error);
}

/* A host's jobs mostly ask for the same files at the same time, so they take turns. */
static bool upload(Connection *connection, json_t *files, GError **error)
{
	const char *label = host_label(connection_host(connection));
	g_autofree char *digest = digest_of_data(label, strlen(label));
	g_autofree char *name = g_strconcat("upload-", digest, NULL);
	g_autofree char *path = paths_cache("locks", name, NULL);
	g_auto(Fd) lock =
		lock_take(path, LOCK_EXCLUSIVE, "another upload", connection_reporter(connection), error);

	return lock >= 0 && jobs_upload(connection, files, error);
}

/* A host that cannot take the files, as on a full disk, fails its job. */
static bool deliver(Connection *connection, json_t *files, json_t *answer, GError **error)
{
	g_autoptr(GError) fault = NULL;

	if (!json_array_size(files) || upload(connection, files, &fault))
		return true;
	if (error_is(fault, ERROR_LINK) || error_is(fault, ERROR_INTERRUPTED)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}
	errand_results_set(answer, NULL);
	errand_error_set(answer, fault->message);
	errand_error_code_set(answer, ERROR_HOST | error_cause_in(fault->message));
	return true;
}

/* libalpm and apt run in child processes, which a driver with threads cannot fork safely. Its agent can. The
 * agent also keeps gc off the files until they are sent. */
static json_t *run_errand(Connection *connection, const char *id, json_t *errand, GError **error)
{
	g_autofree char *path = permit_path(id);
	Reporter *reporter = connection_reporter(connection);
	g_autoptr(Connection) own = connection_new(&this_machine, reporter);
	g_autoptr(json_t) call = call_new(CALL_RUN_ERRAND, NULL);
	g_autoptr(json_t) files = json_array();
	g_autoptr(json_t) seen = json_object();

	call_errand_set(call, json_incref(errand));
	call_permit_set(call, document_load(path, PERMIT_SIZE_LIMIT, error));
	g_autoptr(json_t) answer =
		call_permit(call) ? connection_retry(own, make_order, &(Order){ call, reporter }, error)
				  : NULL;
	reporter_progress(reporter, NULL, 0, 0);
	document_each(result, errand_results(answer))
		files_each(file, errand_files(result))
			if (file.sha256 && !json_object_get(seen, file.sha256)) {
				json_object_set_new(seen, file.sha256, json_true());
				json_array_append(files, file.document);
			}
	return answer && deliver(connection, files, answer, error) ? g_steal_pointer(&answer) : NULL;
}

static bool serve(Connection *connection, const char *id, bool waits, GError **error)
{
	for (json_t *answer = NULL;;) {
		json_t *call = call_new(CALL_ERRAND, id);

		call_answer_set(call, answer);
		call_waits_set(call, waits);
		g_autoptr(json_t) errand = connection_call(connection, call, error);
		if (!json_is_object(errand))
			return errand != NULL;
		if (!(answer = run_errand(connection, id, errand, error)))
			return false;
	}
}

bool downloads_serve(Connection *connection, const char *id, GError **error)
{
	return !downloads_are_ours(id) || serve(connection, id, false, error);
}

struct Attendant {
	GPid process;
};

/* A process can be stopped in the middle of a call, and a thread cannot. */
Attendant *attendant_start(const Host *host, const char *id)
{
	g_auto(Pipe) ready = { -1, -1 };
	GPid process = downloads_are_ours(id) && pipe_open(&ready, NULL) ? fork() : -1;
	char nothing;

	if (process == 0) {
		Connection *connection = connection_new(host, NULL);

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGINT, SIG_IGN);
		bool is_there = connection_hello(connection, NULL);
		pipe_close(&ready);
		_exit(is_there && serve(connection, id, true, NULL) ? 0 : ERROR_HOST);
	}
	if (process < 0)
		return NULL;
	/* ssh may ask for a password, and the caller's is about to. */
	fd_close(&ready.write);
	TEMP_FAILURE_RETRY(read(ready.read, &nothing, 1));
	return g_memdup2(&(Attendant){ process }, sizeof(Attendant));
}

void attendant_stop(Attendant *attendant)
{
	kill(attendant->process, SIGKILL);
	child_wait(attendant->process);
	g_free(attendant);
}
