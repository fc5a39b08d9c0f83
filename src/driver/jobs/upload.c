#include "driver/jobs/jobs.h"

#include <fcntl.h>

#include "base/files.h"
#include "store/store.h"

enum {
	SLICE_SIZE = 256 * 1024
};

typedef struct {
	Connection *connection;
	json_t *files;
	GHashTable *by_digest;
	int64_t done, total;
	int64_t least_total; /* of any attempt so far */
} Upload;

/* Files go out without a wait for the host's verdict on each, which would cost a round trip a file. */
typedef struct {
	Wire *wire;
	const json_t *wanted; /* {sha256, offset} of each */
	size_t answered;
	json_t *damaged; /* the files that failed their digest on the host */
} Batch;

static json_t *file_of(const Upload *upload, const json_t *wanted)
{
	return g_hash_table_lookup(upload->by_digest, call_sha256(wanted));
}

static int64_t offset_of(const Upload *upload, const json_t *wanted)
{
	return CLAMP(call_offset(wanted), 0, file_from_json(file_of(upload, wanted)).size);
}

static bool take_verdict(const Upload *upload, Batch *batch, GError **error)
{
	g_autoptr(json_t) intact = call_await_reply(batch->wire, NULL, NULL, error);

	if (intact && !json_is_true(intact))
		json_array_append(batch->damaged,
				  file_of(upload, json_array_get(batch->wanted, batch->answered)));
	batch->answered++;
	return intact != NULL;
}

/* A host whose disk is full says so at once, and need not be sent the rest. */
static bool take_early_verdicts(const Upload *upload, Batch *batch, size_t begun, GError **error)
{
	while (batch->answered < begun && wire_has_frame(batch->wire))
		if (!take_verdict(upload, batch, error))
			return false;
	return true;
}

static bool put(Upload *upload, Batch *batch, size_t index, GError **error)
{
	File file = file_from_json(file_of(upload, json_array_get(batch->wanted, index)));
	int64_t offset = offset_of(upload, json_array_get(batch->wanted, index));
	int64_t size = file.size;
	g_autofree char *path = store_path(file.sha256);
	g_autofree char *label = g_strconcat("sending ", file.name, NULL);
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	g_autoptr(json_t) call = call_new(CALL_PUT, NULL);

	call_sha256_set(call, file.sha256);
	call_size_set(call, size);
	call_offset_set(call, offset);
	if (fd < 0 || !wire_send(batch->wire, call, error))
		return false;
	while (offset < size) {
		int64_t before = offset;
		if (!wire_send_file(batch->wire, fd, &offset, MIN(size - offset, SLICE_SIZE), NULL, error) ||
		    !take_early_verdicts(upload, batch, index + 1, error))
			return false;
		if (offset == before)
			return error_set(error, ERROR_HOST,
					 "the stored copy of %s is cut short\nRun the command again.",
					 file.name);
		upload->done += offset - before;
		reporter_progress(connection_reporter(upload->connection), label, upload->done,
				  upload->total);
	}
	return true;
}

/* Returns the files that did not arrive intact. */
static json_t *send_batch(Upload *upload, Wire *wire, const json_t *wanted, GError **error)
{
	g_autoptr(json_t) damaged = json_array();
	Batch batch = { wire, wanted, 0, damaged };

	for (size_t i = 0; i < json_array_size(wanted); i++)
		if (!put(upload, &batch, i, error))
			return NULL;
	while (batch.answered < json_array_size(wanted))
		if (!take_verdict(upload, &batch, error))
			return NULL;
	return g_steal_pointer(&damaged);
}

/* What the host had of a file may have been the damaged part, so that is sent once more, whole. */
static bool send_wanted(Upload *upload, Wire *wire, const json_t *wanted, GError **error)
{
	g_autoptr(json_t) again = send_batch(upload, wire, wanted, error);
	g_autoptr(json_t) damaged = again ? send_batch(upload, wire, again, error) : NULL;

	files_each(file, damaged)
		store_verify(file.sha256);
	return damaged && (!json_array_size(damaged) ||
			   error_set(error, ERROR_HOST, "%s did not arrive intact\nRun the command again.",
				     file_from_json(json_array_get(damaged, 0)).name));
}

static json_t *send_missing(Wire *wire, void *data, GError **error)
{
	Upload *upload = data;
	Reporter *reporter = connection_reporter(upload->connection);
	g_autoptr(json_t) call = call_new(CALL_MISSING, NULL);

	call_files_set(call, json_incref(upload->files));
	g_autoptr(json_t) missing = call_make(wire, call, NULL, NULL, error);

	if (!missing)
		return NULL;
	upload->done = upload->total = 0;
	document_each(wanted, missing) {
		File file = file_from_json(file_of(upload, wanted));
		/* A host gets the job's files, and nothing else that the driver's store holds. */
		if (!file.document) {
			error_set(error, ERROR_HOST, "the host asked for a file that is not part of the job");
			return NULL;
		}
		upload->total += file.size - offset_of(upload, wanted);
	}
	if (upload->total < upload->least_total)
		connection_note_progress(upload->connection);
	upload->least_total = MIN(upload->least_total, upload->total);

	g_autofree char *size = g_format_size(upload->total);
	if (json_array_size(missing))
		reporter_step(reporter, "Sending %zu of %zu files (%s) to %s...", json_array_size(missing),
			      json_array_size(upload->files), size,
			      host_label(connection_host(upload->connection)));
	if (!send_wanted(upload, wire, missing, error))
		return NULL;
	reporter_progress(reporter, NULL, 0, 0);
	return json_true();
}

bool jobs_upload(Connection *connection, json_t *files, GError **error)
{
	g_autoptr(GHashTable) by_digest = g_hash_table_new(g_str_hash, g_str_equal);

	files_each(file, files)
		if (file.sha256)
			g_hash_table_insert(by_digest, (char *)file.sha256, file.document);
	return connection_retry(connection, send_missing,
				&(Upload){ connection, files, by_digest, .least_total = INT64_MAX }, error);
}
