/* Brings a job's results home. Each is a hidden partial file until it has matched its digest. */
#include "driver/jobs/jobs.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "driver/jobs/note.h"
#include "driver/jobs/output.h"
#include "model/record.h"
#include "model/request.h"
#include "store/partial.h"

enum {
	LOCK_POLL_MS = 100
};

typedef struct {
	Connection *connection;
	json_t *call;
	const File *file;
	Partial *partial;
} Transfer;

/* Another driver may be at the same file. */
static bool await_claim(Partial *partial, GError **error)
{
	PartialClaim claim;

	while ((claim = partial_claim(partial, error)) == PARTIAL_BUSY)
		if (!interrupt_sleep(LOCK_POLL_MS, error))
			return false;
	return claim == PARTIAL_OURS;
}

static bool take_data(const Frame *frame, void *data, GError **error)
{
	Transfer *transfer = data;
	const char *name = transfer->file->name;
	int64_t size = transfer->file->size;
	g_autofree char *label = g_strconcat("fetching ", name, NULL);

	if (frame->message)
		return true;
	if ((int64_t)frame->size > size - transfer->partial->size)
		return error_set(error, ERROR_HOST, "the host sent more of %s than its record lists", name);
	if (!partial_append(transfer->partial, frame->data, frame->size))
		return error_set_errno(error, ERROR_HOST, "cannot write %s on this machine", name);
	connection_note_progress(transfer->connection);
	reporter_progress(connection_reporter(transfer->connection), label, transfer->partial->size, size);
	return true;
}

static json_t *fetch_rest(Wire *wire, void *data, GError **error)
{
	Transfer *transfer = data;

	call_offset_set(transfer->call, transfer->partial->size);
	return call_make(wire, transfer->call, take_data, data, error);
}

/* Completes the partial file. If it then fails its digest, it is emptied and `*intact` is false. */
static bool complete(Transfer *transfer, bool *intact, GError **error)
{
	g_autoptr(json_t) reply = connection_retry(transfer->connection, fetch_rest, transfer, error);

	reporter_progress(connection_reporter(transfer->connection), NULL, 0, 0);
	*intact = partial_matches(transfer->partial, transfer->file->sha256);
	return reply && (*intact || partial_restart(transfer->partial, NULL, error));
}

bool jobs_download(Connection *connection, const char *job, const File *file, const char *path,
		   GError **error)
{
	g_autoptr(json_t) owned = call_new(job ? CALL_FETCH : CALL_GET, job);
	g_autofree char *present = file_size(path) == file->size ? digest_of_file(path, NULL) : NULL;
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *hidden = g_strdup_printf("%s/.%.16s.part", folder, file->sha256);
	g_autoptr(Partial) partial = partial_new(hidden);
	Transfer transfer = { connection, owned, file, partial };
	bool intact = false;

	call_name_set(owned, file->name);
	call_sha256_set(owned, file->sha256);
	if (g_strcmp0(present, file->sha256) == 0)
		return true;
	if (!await_claim(partial, error))
		return false;
	bool was_begun = partial->size > 0;
	bool ok = complete(&transfer, &intact, error) &&
		  (intact || !was_begun || complete(&transfer, &intact, error));
	/* The host may drop its copy once it is told that we have ours. */
	if (ok && intact)
		return file_sync(hidden, error) && partial_rename(partial, path, error);
	return ok && error_set(error, ERROR_HOST,
			       "%s from %s does not match its SHA-256\nIt was altered there or on the way.",
			       file->name, host_label(connection_host(connection)));
}

/* The name decides which step logs the job may replace. */
static bool check_name(const json_t *record, GError **error)
{
	g_auto(Note) note = note_load(record_job(record));

	return !note.name || g_str_equal(note.name, record_name(record)) ||
	       error_set(error, ERROR_HOST, "the host calls the job %s, but it was submitted as %s",
			 record_name(record), note.name);
}

static json_t *collect_log(Connection *connection, const char *id, const char *output, GError **error)
{
	g_autofree char *stem = job_id_stem(id);
	g_autofree char *shared = g_strdup_printf("%s/.%s.part", output, stem);
	g_autofree char *own = g_strdup_printf("%s/.log.%08x.part", output, g_random_int());
	g_autoptr(Partial) partial = partial_new(shared);
	PartialClaim claim = partial_claim(partial, error);

	/* The job's own name lets this take over from a killed driver; one that lives keeps it. */
	if (claim == PARTIAL_BUSY) {
		partial_free(partial);
		partial = partial_new(own);
		claim = partial_claim(partial, error);
	}
	if (claim != PARTIAL_OURS || !partial_restart(partial, NULL, error))
		return NULL;
	g_autoptr(json_t) record = jobs_follow(connection, id, true, partial->fd, error);
	g_autofree char *path = g_build_filename(output, record_log_name(record), NULL);
	if (record && check_name(record, error) && partial_rename(partial, path, error))
		return g_steal_pointer(&record);
	/* A log is never resumed. Written past partial_append(), it counts as empty and is removed. */
	return NULL;
}

/* Takes `path`, and passes on NULL. */
static bool fetch(Connection *connection, const json_t *record, const File *file, char *path, GError **error)
{
	g_autofree char *owned = path;

	return owned && jobs_download(connection, record_job(record), file, owned, error);
}

/* As with devtools, these go to $LOGDEST, which also gets a copy of the job's log. */
static bool collect_step_logs(Connection *connection, const json_t *record, const char *output,
			      GError **error)
{
	const char *logdest = g_getenv("LOGDEST");
	const char *folder = logdest && *logdest ? logdest : output;
	const char *name = record_log_name(record);
	g_autofree char *log = g_build_filename(output, name, NULL);
	g_autofree char *copy = g_build_filename(folder, name, NULL);

	if (!folder_make(folder, error) ||
	    (file_size(copy) != file_size(log) &&
	     !(folder_remove(copy, error) && file_copy(log, copy, 0644, error))))
		return false;
	files_each(file, record_step_logs(record))
		if (!fetch(connection, record, &file, output_step_log_landing(folder, record, &file, error),
			   error))
			return false;
	return true;
}

json_t *jobs_collect(Connection *connection, const char *id, const char *output, GError **error)
{
	g_autoptr(json_t) record =
		folder_make(output, error) ? collect_log(connection, id, output, error) : NULL;

	if (!record)
		return NULL;
	files_each(file, record_artifacts(record))
		if (!fetch(connection, record, &file, output_package_landing(output, record, &file, error),
			   error))
			return NULL;
	files_each(file, record_attachments(record))
		if (!fetch(connection, record, &file, g_build_filename(output, file.name, NULL), error))
			return NULL;
	return collect_step_logs(connection, record, output, error) ? g_steal_pointer(&record) : NULL;
}

bool jobs_save_record(const json_t *record, const char *output, GError **error)
{
	g_autofree char *name = record_file_name(record, ".ferry.json");
	g_autofree char *path = g_build_filename(output, name, NULL);

	return document_save(record, path, error);
}
