/* Starting, listing, stopping and reading jobs. */
#include "agent/calls/calls.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/launch/launcher.h"
#include "base/files.h"
#include "base/hold.h"
#include "base/lock.h"
#include "base/paths.h"
#include "job/folder.h"
#include "job/index.h"
#include "model/record.h"
#include "model/request.h"

enum {
	STOP_POLL_US = 20 * 1000
};

const char *call_job_id(const json_t *call, GError **error)
{
	const char *id = call_job(call);

	if (job_id_is_valid(id))
		return id;
	error_set(error, ERROR_INPUT, "the driver sent a damaged job id");
	return NULL;
}

static bool start_once(json_t *request, const Launcher *launcher, GError **error)
{
	const char *id = request_job(request);
	g_autofree char *lock_path = job_folder_path(id, "change.lock");
	g_autofree char *record_path = job_folder_path(id, "record.json");
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "the job", NULL, error);

	if (lock < 0)
		return false;
	/* The link may have dropped before the reply, or an agent died before the start. */
	g_autoptr(json_t) record =
		file_exists(record_path) ? job_folder_load(id, error) : record_new(request);
	if (!record || record_status(record) != STATUS_QUEUED || job_folder_is_locked(id) ||
	    (file_exists(record_path) && launcher->is_waiting && launcher->is_waiting(request)))
		return record != NULL;
	if (job_folder_create(record, error) && launcher->start(request, error))
		return true;
	g_autofree char *folder = job_folder_path(id, NULL);
	folder_remove(folder, NULL);
	return false;
}

json_t *answer_submit(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	json_t *request = call_request(call);
	const Launcher *launcher = request_validate(request, error) ? launcher_for(request, error) : NULL;
	g_autofree char *jobs = paths_state("jobs", NULL);

	if (!launcher || !folder_make(jobs, error))
		return NULL;
	chmod(jobs, 0700);
	/* From here on the record keeps what was sent. A farm's connection would else hold all that its run
	 * ever used. */
	G_GNUC_UNUSED g_auto(Fd) earlier_hold = request_action(request) == ACTION_BUILD ? hold_renew() : -1;
	return start_once(request, launcher, error) ? job_folder_load(request_job(request), error) : NULL;
}

json_t *answer_record(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	const char *id = call_job_id(call, error);

	return id ? launcher_record(id, error) : NULL;
}

static bool send_summaries(Wire *wire, GError **error)
{
	g_autoptr(GPtrArray) summaries = job_index_list(launcher_record, false);
	g_autoptr(GString) lines = g_string_new(NULL);

	for (guint i = 0; i < summaries->len; i++) {
		if (((JobSummary *)summaries->pdata[i])->action != ACTION_DESCRIBE) {
			job_summary_format(summaries->pdata[i], lines);
			g_string_append_c(lines, '\n');
		}
		if (lines->len < WIRE_DATA_LIMIT / 2 && i + 1 < summaries->len)
			continue;
		if (!wire_send_data(wire, lines->str, lines->len, error))
			return false;
		g_string_truncate(lines, 0);
	}
	return true;
}

json_t *answer_jobs(Wire *wire, const json_t *call, GError **error)
{
	if (call_is_brief(call))
		return send_summaries(wire, error) ? json_true() : NULL;
	g_auto(GStrv) stems = job_folder_list();

	for (char **stem = stems; *stem; stem++) {
		g_autoptr(json_t) record = launcher_record(*stem, NULL);
		if (!record || request_action(record_request(record)) == ACTION_DESCRIBE)
			continue;
		g_autoptr(json_t) event = event_new(EVENT_RECORD);
		event_record_set(event, json_incref(record));
		if (!wire_send(wire, event, error))
			return NULL;
	}
	return json_true();
}

json_t *answer_cancel(Wire *wire, const json_t *call, GError **error)
{
	json_t *record = answer_record(wire, call, error);

	if (!record || record_is_finished(record))
		return record;
	g_autoptr(json_t) request = json_incref(record_request(record));
	const char *id = request_job(request);
	const Launcher *launcher = launcher_for(request, error);
	g_autofree char *path = job_folder_path(id, "cancel");
	g_auto(Fd) marker = launcher ? file_open(path, O_WRONLY | O_CREAT, 0644, error) : -1;

	if (marker < 0 || !launcher->cancel(request, error))
		g_clear_pointer(&record, json_decref);
	while (record && (!record_is_finished(record) || job_folder_is_locked(id))) {
		g_usleep(STOP_POLL_US);
		json_decref(record);
		record = launcher_record(id, error);
	}
	return record;
}

json_t *answer_fetch(Wire *wire, const json_t *call, GError **error)
{
	const char *id = call_job_id(call, error);
	const char *name = call_name(call);
	int64_t offset = call_offset(call);

	if (!id)
		return NULL;
	g_autofree char *folder = job_folder_path(id, g_str_equal(name, "times") ? NULL : "files");
	g_autofree char *dropped = job_folder_path(id, JOB_DROPPED);
	if (record_is_package_name(name) && file_exists(dropped)) {
		error_set(error, ERROR_INPUT,
			  "%s has removed the packages of job %s to free space, since they had been fetched\n"
			  "Take them from the folder that they were fetched to, or build again.",
			  g_get_host_name(), id);
		return NULL;
	}
	g_auto(Fd) fd = file_open_beneath(folder, name, error);
	if (fd < 0)
		error_recode(error, ERROR_HOST);
	return fd >= 0 && wire_send_file(wire, fd, &offset, -1, NULL, error) ? json_true() : NULL;
}

json_t *answer_fetched(Wire *wire, const json_t *call, GError **error)
{
	g_autoptr(json_t) record = answer_record(wire, call, error);

	if (!record)
		return NULL;
	/* On a full disk the job stays unmarked, which is safe, and no reason to fail a delivered build. */
	return json_boolean(record_is_finished(record) && job_folder_mark(call_job(call), JOB_FETCHED));
}

json_t *answer_forget(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	const char *id = call_job_id(call, error);

	if (!id)
		return NULL;
	g_autoptr(json_t) record = job_folder_load(id, NULL);
	g_autofree char *folder = job_folder_path(id, NULL);
	if (!record || !record_is_finished(record) ||
	    request_action(record_request(record)) != ACTION_DESCRIBE)
		return json_false();
	return folder_remove(folder, error) ? json_true() : NULL;
}
