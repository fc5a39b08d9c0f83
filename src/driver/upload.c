#include "driver/jobs.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/store.h"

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

/* `*intact` is the host's verdict on the whole file. */
static bool put(Upload *upload, Wire *wire, const json_t *file, int64_t offset, bool *intact, GError **error)
{
	g_autofree char *path = store_path(document_text(file, "sha256"));
	g_autofree char *label = g_strconcat("sending ", document_text(file, "path"), NULL);
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);
	int64_t size = document_integer(file, "size");
	g_autoptr(json_t) call =
		json_pack("{ss ss sI sI}", "call", "put", "sha256", document_text(file, "sha256"), "size",
			  (json_int_t)size, "offset", (json_int_t)offset);

	if (fd < 0 || !wire_send(wire, call, error))
		return false;
	while (offset < size) {
		int64_t before = offset;
		if (!wire_send_file(wire, fd, &offset, MIN(size - offset, SLICE_SIZE), NULL, error))
			return false;
		if (offset == before)
			return error_set(error, ERROR_HOST,
					 "the stored copy of %s is cut short\nRun the command again.",
					 document_text(file, "path"));
		upload->done += offset - before;
		reporter_progress(connection_reporter(upload->connection), label, upload->done,
				  upload->total);
	}
	g_autoptr(json_t) reply = connection_await_reply(wire, NULL, NULL, error);
	*intact = json_is_true(reply);
	return reply != NULL;
}

static bool send_one(Upload *upload, Wire *wire, const json_t *wanted, GError **error)
{
	const json_t *file = g_hash_table_lookup(upload->by_digest, document_text(wanted, "sha256"));
	int64_t offset = CLAMP(document_integer(wanted, "offset"), 0, document_integer(file, "size"));
	bool intact = false;

	/* A host gets the job's files, and nothing else that the driver's store holds. */
	if (!file)
		return error_set(error, ERROR_HOST, "the host asked for a file that is not part of the job");
	if (!put(upload, wire, file, offset, &intact, error) ||
	    (!intact && offset && !put(upload, wire, file, 0, &intact, error)))
		return false;
	if (intact)
		return true;
	store_verify(document_text(file, "sha256"));
	return error_set(error, ERROR_HOST, "%s did not arrive intact\nRun the command again.",
			 document_text(file, "path"));
}

static json_t *send_missing(Wire *wire, void *data, GError **error)
{
	Upload *upload = data;
	Reporter *reporter = connection_reporter(upload->connection);
	g_autoptr(json_t) call = json_pack("{ss sO}", "call", "missing", "files", upload->files);
	g_autoptr(json_t) missing =
		wire_send(wire, call, error) ? connection_await_reply(wire, NULL, NULL, error) : NULL;

	if (!missing)
		return NULL;
	upload->done = upload->total = 0;
	document_each(wanted, missing) {
		int64_t size = document_integer(
			g_hash_table_lookup(upload->by_digest, document_text(wanted, "sha256")), "size");
		upload->total += size - CLAMP(document_integer(wanted, "offset"), 0, size);
	}
	if (upload->total < upload->least_total)
		connection_note_progress(upload->connection);
	upload->least_total = MIN(upload->least_total, upload->total);

	g_autofree char *size = g_format_size(upload->total);
	if (json_array_size(missing))
		reporter_step(reporter, "Sending %zu of %zu files (%s) to %s...", json_array_size(missing),
			      json_array_size(upload->files), size,
			      host_label(connection_host(upload->connection)));
	document_each(wanted, missing)
		if (!send_one(upload, wire, wanted, error))
			return NULL;
	reporter_progress(reporter, NULL, 0, 0);
	return json_true();
}

bool jobs_upload(Connection *connection, json_t *files, GError **error)
{
	g_autoptr(GHashTable) by_digest = g_hash_table_new(g_str_hash, g_str_equal);

	document_each(file, files)
		g_hash_table_insert(by_digest, (char *)document_text(file, "sha256"), file);
	return connection_retry(connection, send_missing,
				&(Upload){ connection, files, by_digest, .least_total = INT64_MAX }, error);
}
