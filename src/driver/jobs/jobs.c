/* The calls about jobs that move no file but the log. */
#include "driver/jobs/jobs.h"

#include "base/files.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

/* Passes on a record from a host, or NULL, if it is valid and of that job. Takes the reference. */
static json_t *accept_record(const Connection *connection, json_t *record, const char *id, GError **error)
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
	return accept_record(connection, record, request_job(request), error);
}

static json_t *ask(Connection *connection, Call kind, const char *id, GError **error)
{
	json_t *record = connection_call(connection, call_new(kind, id), error);

	return accept_record(connection, record, id, error);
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
	json_t *sent = json_incref(event_record(frame->message));

	if (!sent)
		return true;
	json_t *record = accept_record(listing->connection, sent, NULL, error);
	if (!record)
		return false;
	g_autofree char *id = host_job_id(connection_host(listing->connection), record_job(record));
	record_job_set(record, id);
	if (listing->brief) {
		json_array_clear(record_installed(record));
		record_upstream_set(record, NULL);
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

/* A job's log as it is written, under a running digest. */
typedef struct {
	Connection *connection;
	const char *id;
	bool wait;
	int copy;
	int64_t offset;
	Digest *digest;
} Follow;

static bool matches(const Follow *follow, int64_t size, const char *sha256, GError **error)
{
	g_autofree char *found = digest_hex(follow->digest);

	return (size == follow->offset && g_strcmp0(found, sha256) == 0) ||
	       error_set(error, ERROR_HOST,
			 "the log from %s does not match its SHA-256\nIt was altered there or on the way.",
			 host_label(connection_host(follow->connection)));
}

static bool take_frame(const Frame *frame, void *data, GError **error)
{
	Follow *follow = data;
	Reporter *reporter = connection_reporter(follow->connection);
	const json_t *event = frame->message;

	if (event_kind(event) == EVENT_CHECKPOINT)
		return matches(follow, call_offset(event), call_sha256(event), error);
	if (event_kind(event) == EVENT_PROGRESS)
		reporter_progress(reporter, event_label(event), event_done(event), event_total(event));
	if (event)
		return true;

	if (follow->copy >= 0 && !fd_write_all(follow->copy, frame->data, frame->size))
		return error_set_errno(error, ERROR_HOST, "cannot write the log on this machine");
	digest_add(follow->digest, frame->data, frame->size);
	follow->offset += (int64_t)frame->size;
	connection_note_progress(follow->connection);
	reporter_output(reporter, frame->data, frame->size);
	return true;
}

static json_t *follow_from_offset(Wire *wire, void *data, GError **error)
{
	const Follow *follow = data;
	g_autoptr(json_t) call = call_new(CALL_FOLLOW, follow->id);

	call_offset_set(call, follow->offset);
	call_waits_set(call, follow->wait);
	return call_make(wire, call, take_frame, data, error);
}

json_t *jobs_follow(Connection *connection, const char *id, bool wait, int log_fd, GError **error)
{
	g_autoptr(Digest) digest = digest_new();
	Follow follow = { connection, id, wait, log_fd, 0, digest };
	g_autoptr(json_t) record = accept_record(
		connection, connection_retry(connection, follow_from_offset, &follow, error), id, error);
	File log = file_from_json(record_log(record));

	reporter_progress(connection_reporter(connection), NULL, 0, 0);
	if (!record)
		return NULL;
	if (record_is_finished(record)
		    ? !matches(&follow, log.size, log.sha256, error)
		    : wait && !error_set(error, ERROR_HOST, "the host ended the log of an unfinished job"))
		return NULL;
	return g_steal_pointer(&record);
}
