/* A job's log as it is written, under a running digest. */
#include "driver/jobs/jobs.h"

#include "base/files.h"
#include "model/record.h"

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
	g_autoptr(json_t) record = jobs_accept_record(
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
