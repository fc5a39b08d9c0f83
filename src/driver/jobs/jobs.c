/* The calls about jobs that move no file but the log. */
#include "driver/jobs/jobs.h"

#include <unistd.h>

#include "base/files.h"
#include "driver/jobs/downloads.h"
#include "model/job_summary.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"
#include <string.h>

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
	if (!request_validate(sent, error) || !jobs_upload(connection, files, error) ||
	    !downloads_prepare(connection, sent, error))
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
	GPtrArray *summaries; /* or else: */
	RecordVisitor *visit;
	void *data;
	GHashTable *seen; /* ids, since a new connection starts again */
} Listing;

/* Returns the id for this driver's commands, or NULL if the job is listed already. */
static const char *admit_job(const Listing *listing, const char *id)
{
	g_autofree char *own = host_job_id(connection_host(listing->connection), id);
	const char *lasting = g_intern_string(own);

	return g_hash_table_add(listing->seen, (char *)lasting) ? lasting : NULL;
}

static bool take_summaries(const Frame *frame, void *data, GError **error)
{
	const Listing *listing = data;

	for (size_t at = 0; !frame->message && at < frame->size;) {
		const char *line = frame->data + at, *end = memchr(line, '\n', frame->size - at);
		g_autofree JobSummary *summary = end ? job_summary_parse(line, end - line, false) : NULL;

		if (!summary)
			return error_set(error, ERROR_HOST, "%s sent a damaged list of jobs",
					 host_label(connection_host(listing->connection)));
		at += end + 1 - line;
		if ((summary->job = admit_job(listing, summary->job)))
			g_ptr_array_add(listing->summaries, g_steal_pointer(&summary));
	}
	return true;
}

static bool take_record(const Frame *frame, void *data, GError **error)
{
	const Listing *listing = data;
	json_t *sent = json_incref(event_record(frame->message));
	g_autoptr(json_t) record = accept_record(listing->connection, sent, NULL, error);
	const char *id = record ? admit_job(listing, record_job(record)) : NULL;

	if (id) {
		record_job_set(record, id);
		listing->visit(record, listing->data);
	}
	return record || !sent;
}

static json_t *ask_for_list(Wire *wire, void *data, GError **error)
{
	const Listing *listing = data;
	g_autoptr(json_t) call = call_new(CALL_JOBS, NULL);

	call_is_brief_set(call, listing->summaries);
	return call_make(wire, call, listing->summaries ? take_summaries : take_record, data, error);
}

static bool list(Listing listing, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GHashTable) seen = listing.seen = g_hash_table_new(NULL, NULL);
	g_autoptr(json_t) reply = connection_retry(listing.connection, ask_for_list, &listing, error);

	return reply;
}

bool jobs_list_summaries(Connection *connection, GPtrArray *summaries, GError **error)
{
	return list((Listing){ connection, summaries }, error);
}

bool jobs_visit_records(Connection *connection, RecordVisitor *visit, void *data, GError **error)
{
	return list((Listing){ connection, NULL, visit, data }, error);
}

/* A job's log as it is written, under a running digest. */
typedef struct {
	Connection *connection;
	const char *id;
	bool wait;
	int copy;
	int64_t offset;
	Digest *digest;
	bool was_cut;	/* the link has broken */
	bool is_repeat; /* the reporter has seen this log */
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
	if (!follow->is_repeat)
		reporter_output(reporter, frame->data, frame->size);
	return true;
}

static json_t *follow_from_offset(Wire *wire, void *data, GError **error)
{
	Follow *follow = data;
	g_autoptr(json_t) call = call_new(CALL_FOLLOW, follow->id);

	call_offset_set(call, follow->offset);
	call_waits_set(call, follow->wait);
	call_runs_errands_set(call, downloads_are_ours(follow->id));
	json_t *reply = call_make(wire, call, take_frame, data, error);
	follow->was_cut |= error_is(*error, ERROR_LINK);
	return reply;
}

static json_t *follow_and_serve(Follow *follow, GError **error)
{
	json_t *reply;

	while ((reply = connection_retry(follow->connection, follow_from_offset, follow, error)) ==
	       json_false())
		if (!downloads_serve(follow->connection, follow->id, error))
			return NULL;
	return reply;
}

static json_t *follow_from_start(Follow *follow, GError **error)
{
	G_GNUC_UNUSED g_autoptr(Digest) digest = follow->digest = digest_new();
	follow->offset = 0;
	g_autoptr(json_t) record =
		accept_record(follow->connection, follow_and_serve(follow, error), follow->id, error);
	File log = file_from_json(record_log(record));

	reporter_progress(connection_reporter(follow->connection), NULL, 0, 0);
	if (!record)
		return NULL;
	if (record_is_finished(record)
		    ? !matches(follow, log.size, log.sha256, error)
		    : follow->wait &&
			      !error_set(error, ERROR_HOST, "the host ended the log of an unfinished job"))
		return NULL;
	return g_steal_pointer(&record);
}

/* A power cut takes the end of a log, which we may have seen already. What is left is the job's log now. */
static bool has_lost_its_end(const Follow *follow, const GError *fault)
{
	g_autoptr(json_t) record = follow->was_cut && error_is(fault, ERROR_HOST)
					   ? jobs_record(follow->connection, follow->id, NULL)
					   : NULL;

	return record && record_is_finished(record) &&
	       (follow->copy < 0 ||
		(ftruncate(follow->copy, 0) == 0 && lseek(follow->copy, 0, SEEK_SET) == 0));
}

json_t *jobs_follow(Connection *connection, const char *id, bool wait, int log_fd, GError **error)
{
	Follow follow = { connection, id, wait, log_fd };
	g_autoptr(GError) fault = NULL;
	json_t *record = follow_from_start(&follow, &fault);

	if (record)
		return record;
	if (!has_lost_its_end(&follow, fault)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return NULL;
	}
	reporter_warn(connection_reporter(connection), "%s has lost the end of this job's log",
		      host_label(connection_host(connection)));
	follow.is_repeat = true;
	return follow_from_start(&follow, error);
}

json_t *jobs_describe(Connection *connection, json_t *request, GError **error)
{
	const char *id = request_job(request);

	request_action_set(request, ACTION_DESCRIBE);
	/* It is short, so it waits in no queue. */
	request_launcher_set(request, json_object());
	g_autoptr(json_t) submitted = jobs_submit(connection, request, error);
	json_t *record = submitted ? jobs_follow(connection, id, true, -1, error) : NULL;
	downloads_forget(id);
	if (record)
		json_decref(connection_call(connection, call_new(CALL_FORGET, id), NULL));
	return record;
}
