/* Brings a job's results home. Each is a hidden partial file until it has matched its digest. */
#include "driver/jobs/jobs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/interrupt.h"
#include "driver/jobs/note.h"
#include "driver/jobs/output.h"
#include "model/record.h"
#include "model/request.h"

enum {
	LOCK_POLL_MS = 100
};

typedef struct {
	Connection *connection;
	json_t *call;
	const File *file;
	int fd;
	int64_t offset;
	Digest *digest;
} Transfer;

/* Another driver may be at the same file, or have given it its final name since it was opened. */
static bool claim(int fd, const char *path)
{
	bool is_busy = flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	struct stat opened, named;

	return !is_busy && fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
	       opened.st_ino == named.st_ino;
}

static int open_partial(const char *path, GError **error)
{
	for (;;) {
		g_auto(Fd) fd = file_open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0666, error);

		if (fd < 0 || claim(fd, path))
			return g_steal_fd(&fd);
		if (!interrupt_sleep(LOCK_POLL_MS, error))
			return -1;
	}
}

static bool take_data(const Frame *frame, void *data, GError **error)
{
	Transfer *transfer = data;
	const char *name = transfer->file->name;
	int64_t size = transfer->file->size;
	g_autofree char *label = g_strconcat("fetching ", name, NULL);

	if (frame->message)
		return true;
	if ((int64_t)frame->size > size - transfer->offset)
		return error_set(error, ERROR_HOST, "the host sent more of %s than its record lists", name);
	if (!fd_write_all(transfer->fd, frame->data, frame->size))
		return error_set_errno(error, ERROR_HOST, "cannot write %s on this machine", name);
	digest_add(transfer->digest, frame->data, frame->size);
	transfer->offset += (int64_t)frame->size;
	connection_note_progress(transfer->connection);
	reporter_progress(connection_reporter(transfer->connection), label, transfer->offset, size);
	return true;
}

static json_t *fetch_rest(Wire *wire, void *data, GError **error)
{
	Transfer *transfer = data;

	call_offset_set(transfer->call, transfer->offset);
	return call_make(wire, transfer->call, take_data, data, error);
}

/* Completes the partial file. If it then fails its digest, it is emptied and `*intact` is false. */
static bool complete(Connection *connection, json_t *call, const File *file, int fd, bool *intact,
		     GError **error)
{
	g_autoptr(Digest) digest = digest_new();
	Transfer transfer = { connection, call, file, fd, digest_add_fd(digest, fd, 0, -1), digest };

	lseek(fd, 0, SEEK_END);
	g_autoptr(json_t) reply = connection_retry(connection, fetch_rest, &transfer, error);
	g_autofree char *found = digest_hex(digest);
	reporter_progress(connection_reporter(connection), NULL, 0, 0);
	*intact = g_str_equal(found, file->sha256);
	return reply && (*intact || ftruncate(fd, 0) == 0 ||
			 error_set_errno(error, ERROR_HOST, "cannot empty a partial file"));
}

bool jobs_download(Connection *connection, const char *job, const File *file, const char *path,
		   GError **error)
{
	g_autoptr(json_t) owned = call_new(job ? CALL_FETCH : CALL_GET, job);
	g_autofree char *present = file_size(path) == file->size ? digest_of_file(path, NULL) : NULL;
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *partial = g_strdup_printf("%s/.%.16s.part", folder, file->sha256);
	bool intact = false;

	call_name_set(owned, file->name);
	call_sha256_set(owned, file->sha256);
	if (g_strcmp0(present, file->sha256) == 0)
		return true;
	g_auto(Fd) fd = open_partial(partial, error);
	bool was_begun = file_size(partial) > 0;
	if (fd < 0)
		return false;
	bool ok = complete(connection, owned, file, fd, &intact, error) &&
		  (intact || !was_begun || complete(connection, owned, file, fd, &intact, error));
	/* The host may drop its copy once it is told that we have ours. */
	if (ok && intact)
		return file_sync(partial, error) && file_rename(partial, path, error);
	if (file_size(partial) == 0)
		unlink(partial);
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
	g_autofree char *partial = g_build_filename(output, ".log.XXXXXX.part", NULL);
	g_autofree char *stem = job_id_stem(id);
	g_autofree char *shared = g_strdup_printf("%s/.%s.part", output, stem);
	g_auto(Fd) fd = file_open(shared, O_RDWR | O_CREAT | O_NOFOLLOW, 0666, error);

	if (fd < 0)
		return NULL;
	/* The job's own name lets this take over from a killed driver; one that lives keeps it. */
	if (claim(fd, shared) && ftruncate(fd, 0) == 0) {
		g_free(partial);
		partial = g_steal_pointer(&shared);
	} else {
		fd_close(&fd);
		if ((fd = g_mkstemp_full(partial, O_RDWR | O_CLOEXEC, 0666)) < 0) {
			error_set_errno(error, ERROR_HOST, "cannot write in %s", output);
			return NULL;
		}
	}
	g_autoptr(json_t) record = jobs_follow(connection, id, true, fd, error);
	g_autofree char *path = g_build_filename(output, record_log_name(record), NULL);
	if (record && check_name(record, error) && file_rename(partial, path, error))
		return g_steal_pointer(&record);
	unlink(partial);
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
