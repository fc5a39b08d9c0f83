/* Streams a job's log from an offset. After each burst comes a checkpoint: the digest of all of it so far. */
#include "agent/calls/calls.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "agent/launch/launcher.h"
#include "base/files.h"
#include "job/folder.h"
#include "model/record.h"
#include "store/errands.h"

enum {
	BURST_SIZE = 4 * 1024 * 1024,
	POLL_MS = 250, /* inotify misses what other machines write to a shared folder */
	BATCH_US = 10 * 1000,
	PROGRESS_LIMIT = 64 * 1024,
};

typedef struct {
	Wire *wire;
	const char *id;
	Fd log;
	int64_t offset;
	Digest *digest;
	json_t *progress; /* as last sent */
	bool runs_errands;
} Follower;

/* Sends the log as far as it went when this was called. */
static bool send_log(Follower *follower, GError **error)
{
	g_autofree char *path = job_folder_path(follower->id, "log");
	int64_t end = file_size(path);

	if (follower->log < 0 && end >= 0) {
		if ((follower->log = file_open(path, O_RDONLY, 0, error)) < 0)
			return false;
		if (digest_add_fd(follower->digest, follower->log, 0, follower->offset) != follower->offset)
			return error_set(error, ERROR_HOST, "the log on %s is shorter than it was",
					 g_get_host_name());
	}
	for (int64_t before = -1; follower->offset < end && follower->offset > before;) {
		before = follower->offset;
		if (!wire_send_file(follower->wire, follower->log, &follower->offset, BURST_SIZE,
				    follower->digest, error))
			return false;
		g_autofree char *sha256 = digest_hex(follower->digest);
		g_autoptr(json_t) checkpoint = event_new(EVENT_CHECKPOINT);
		call_offset_set(checkpoint, follower->offset);
		call_sha256_set(checkpoint, sha256);
		if (!wire_send(follower->wire, checkpoint, error))
			return false;
	}
	return true;
}

static json_t *load_state(const char *id, const char *name)
{
	g_autofree char *path = job_folder_path(id, name);

	return document_load(path, PROGRESS_LIMIT, NULL);
}

static bool send_progress(Follower *follower, GError **error)
{
	g_autoptr(json_t) progress = load_state(follower->id, "activity");

	if (!progress && !(progress = load_state(follower->id, "progress")))
		progress = json_object();
	event_kind_set(progress, EVENT_PROGRESS);
	if (json_equal(progress, follower->progress))
		return true;
	json_decref(follower->progress);
	follower->progress = json_incref(progress);
	return wire_send(follower->wire, progress, error);
}

static bool await_change(int changes, GError **error)
{
	/* The driver sends nothing during a call, so input here is the end of it. */
	struct pollfd streams[] = { { changes, POLLIN }, { STDIN_FILENO, POLLIN } };
	char events[4096];

	g_usleep(BATCH_US);
	poll(streams, G_N_ELEMENTS(streams), POLL_MS);
	while (read(changes, events, sizeof(events)) > 0)
		;
	return !streams[1].revents || error_set(error, ERROR_LINK, "the driver has left");
}

static json_t *follow(Follower *follower, bool wait, GError **error)
{
	g_autofree char *folder = job_folder_path(follower->id, NULL);
	g_autofree char *log = job_folder_path(follower->id, "log");
	g_autofree char *reserve = job_folder_path(follower->id, "reserve");
	g_autofree char *errands = job_folder_path(follower->id, JOB_ERRANDS);
	g_auto(Fd) changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	inotify_add_watch(changes, folder, IN_MOVED_TO | IN_DELETE);
	for (;;) {
		/* A record is large, and cannot be final while the job lives and has its reserve. */
		bool is_busy = wait && file_exists(reserve) && job_folder_is_locked(follower->id);
		g_autoptr(json_t) record = is_busy ? NULL : launcher_record(follower->id, error);

		inotify_add_watch(changes, log, IN_MODIFY);
		inotify_add_watch(changes, errands, IN_MOVED_TO);
		if ((!is_busy && !record) || !send_log(follower, error))
			return NULL;
		if (record && (!wait || record_is_finished(record)))
			return g_steal_pointer(&record);
		if (follower->runs_errands && errands_are_waiting(errands))
			return json_false();
		if (!send_progress(follower, error) || !await_change(changes, error))
			return NULL;
	}
}

json_t *answer_follow(Wire *wire, const json_t *call, GError **error)
{
	g_autoptr(Digest) digest = digest_new();
	Follower follower = { wire,   call_job_id(call, error),
			      -1,     MAX(call_offset(call), 0),
			      digest, .runs_errands = call_runs_errands(call) };
	json_t *record = follower.id ? follow(&follower, call_waits(call), error) : NULL;

	fd_close(&follower.log);
	json_decref(follower.progress);
	return record;
}
