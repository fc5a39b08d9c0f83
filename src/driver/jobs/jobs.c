/* The calls about jobs that move no file. */
#include "driver/jobs/jobs.h"

#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

json_t *jobs_accept_record(const Connection *connection, json_t *record, const char *id, GError **error)
{
	g_autoptr(json_t) owned = record;
	g_autofree char *stem = id ? job_id_stem(id) : NULL;

	if (!owned)
		return NULL;
	if (record_validate(owned, error) && (!id || g_str_has_prefix(record_job(owned), stem) ||
					      error_set(error, ERROR_HOST, "the record is of another job"))) {
		/* Later commands go to the host in the id, so that is not for the host to say. */
		if (id)
			record_job_set(owned, id);
		return g_steal_pointer(&owned);
	}
	g_prefix_error(error, "from %s: ", host_label(connection_host(connection)));
	error_recode(error, ERROR_HOST);
	return NULL;
}

json_t *jobs_submit(Connection *connection, json_t *request, GError **error)
{
	g_autoptr(json_t) files = request_files(request);

	if (!request_launcher(request))
		request_launcher_set(request, host_launcher(connection_host(connection)));
	g_autoptr(json_t) sent = json_deep_copy(request);
	request_options_set(sent, options_without(request_options(request), OPTION_DRIVERS));
	profile_restore_mirrors(request_profile(sent));
	profile_restore_mirrors(request_twin_profile(sent));
	if (!request_validate(sent, error) || !jobs_upload(connection, files, error))
		return NULL;
	json_t *call = call_new(CALL_SUBMIT, NULL);
	call_request_set(call, json_incref(sent));
	json_t *record = connection_call(connection, call, error);
	if (!record && error && (error_is(*error, ERROR_LINK) || error_is(*error, ERROR_INTERRUPTED))) {
		g_autofree char *cause = (*error)->message;
		(*error)->message =
			g_strdup_printf("%s\nThe job %s may have started; 'pkgferry jobs' shows it if so.",
					cause, request_job(request));
	}
	return jobs_accept_record(connection, record, request_job(request), error);
}

static json_t *ask(Connection *connection, Call kind, const char *id, GError **error)
{
	json_t *record = connection_call(connection, call_new(kind, id), error);

	return jobs_accept_record(connection, record, id, error);
}

json_t *jobs_record(Connection *connection, const char *id, GError **error)
{
	return ask(connection, CALL_RECORD, id, error);
}

json_t *jobs_cancel(Connection *connection, const char *id, GError **error)
{
	return ask(connection, CALL_CANCEL, id, error);
}

typedef struct {
	Connection *connection;
	json_t *records;
	bool brief;
} Listing;

static bool add_record(const Frame *frame, void *data, GError **error)
{
	Listing *listing = data;
	const char *host = connection_host(listing->connection)->name;
	json_t *sent = json_incref(event_record(frame->message));

	if (!sent)
		return true;
	json_t *record = jobs_accept_record(listing->connection, sent, NULL, error);
	if (!record)
		return false;
	/* Whoever submitted it may know the host by another name. */
	g_autofree char *stem = job_id_stem(record_job(record));
	g_autofree char *id = g_strconcat(stem, host ? "@" : NULL, host, NULL);
	record_job_set(record, id);
	if (listing->brief) {
		json_array_clear(record_installed(record));
		request_inputs_set(record_request(record), NULL);
		request_pinned_set(record_request(record), NULL);
	}
	json_array_append_new(listing->records, record);
	return true;
}

static json_t *list_records(Wire *wire, void *data, GError **error)
{
	g_autoptr(json_t) call = call_new(CALL_JOBS, NULL);

	json_array_clear(((Listing *)data)->records);
	return call_make(wire, call, add_record, data, error);
}

json_t *jobs_list(Connection *connection, bool brief, GError **error)
{
	g_autoptr(json_t) records = json_array();
	g_autoptr(json_t) reply =
		connection_retry(connection, list_records, &(Listing){ connection, records, brief }, error);

	return reply ? g_steal_pointer(&records) : NULL;
}
