#include "job/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/interrupt.h"
#include "base/lock.h"
#include "base/node.h"
#include "base/paths.h"
#include "base/priority.h"
#include "job/diagnosis.h"
#include "job/folder.h"
#include "job/gc/gc.h"
#include "job/index.h"
#include "job/log.h"
#include "job/parallel.h"
#include "job/process_tree.h"
#include "job/stages/stages.h"
#include "job/watch.h"
#include "model/downloads.h"

enum {
	POLL_MS = 100,
	ROOM_CHECK_US = 250 * 1000,
	ROOM_PAUSE_US = G_USEC_PER_SEC,
	RESERVE_SIZE = 512 * 1024, /* for what a job adds to its record */
	CLOSING_TIMEOUT = 600,
};

typedef struct {
	const char *id;
	json_t *record;
	Identity identity;
	JobLog *log;
	Watch watch;
	Room room;
	pid_t collector; /* makes that room, if it is not 0 */
	gint64 next_room_check;
} Supervisor;

static G_NORETURN void be_worker(const Supervisor *supervisor, void (*work)(Job *), pid_t parent, int output)
{
	g_autoptr(GError) error = NULL;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
		_exit(1);
	/* The job's lock must go when the supervisor does. */
	closefrom(STDERR_FILENO + 1);
	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);

	Job *job =
		job_new(supervisor->record, &supervisor->identity, job_log_reporter(supervisor->id), &error);
	if (job) {
		work(job);
		job_free(job);
	} else if (!record_outcome(supervisor->record)) {
		job_folder_set_failure(supervisor->record, error);
		job_folder_save(supervisor->record, NULL);
	}
	_exit(0);
}

static bool is_cancelled(const Supervisor *supervisor)
{
	g_autofree char *path = job_folder_path(supervisor->id, "cancel");

	return file_exists(path);
}

/* Returns how many bytes it moved from the worker to the log: 0 at the end, -1 on an error. */
static ssize_t move_output(Supervisor *supervisor, int output, GError **error)
{
	char block[64 * 1024];
	ssize_t count = TEMP_FAILURE_RETRY(read(output, block, sizeof(block)));

	watch_note_output(&supervisor->watch);
	return count > 0 && !job_log_write(supervisor->log, block, count, error) ? -1 : MAX(count, 0);
}

/* Reaps the orphans that have ended meanwhile, such as gpgme's, but not the worker. */
static bool is_running(pid_t worker)
{
	for (;;) {
		siginfo_t ended = { 0 };
		if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 || ended.si_pid == worker)
			return false;
		if (!ended.si_pid)
			return true;
		child_wait(ended.si_pid);
	}
}

/* In a child, which may have to wait for another gc while the log goes on. */
static void keep_room(Supervisor *supervisor)
{
	gint64 now = g_get_monotonic_time();

	if (now < supervisor->next_room_check)
		return;
	supervisor->next_room_check = now + ROOM_CHECK_US;
	if (supervisor->collector > 0 && waitpid(supervisor->collector, NULL, WNOHANG) == 0)
		return;
	supervisor->collector = 0;
	if (!gc_lacks_room(&supervisor->room) || (supervisor->collector = fork()) != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	closefrom(STDERR_FILENO + 1);
	gc_make_room(&supervisor->room, NULL);
	/* It must not take much from the build on a disk that stays short. */
	if (gc_lacks_room(&supervisor->room))
		g_usleep(MAX(ROOM_PAUSE_US, (g_get_monotonic_time() - now) * 10));
	_exit(0);
}

/* False if the worker has to be stopped. Once the job has an outcome, only the time limit does that. */
static bool follow_worker(Supervisor *supervisor, pid_t worker, int output, GError **error)
{
	bool is_closing = record_outcome(supervisor->record) != STATUS_UNKNOWN;

	while (is_running(worker)) {
		if (poll(&(struct pollfd){ output, POLLIN }, 1, POLL_MS) > 0) {
			ssize_t moved = move_output(supervisor, output, error);
			if (moved <= 0)
				return moved == 0;
		}
		if (!is_closing && (is_cancelled(supervisor) || interrupt_is_pending()))
			return error_set(error, ERROR_INTERRUPTED, "the job was terminated by a signal");
		if (!watch_check(&supervisor->watch, error))
			return false;
		if (!is_closing)
			keep_room(supervisor);
	}
	return true;
}

/* Returns the worker's exit status, or -1. Afterwards no process of it is left, and the record is the one
 * that it last saved. */
static int run_worker(Supervisor *supervisor, void (*work)(Job *), GError **error)
{
	g_auto(Pipe) output = { -1, -1 };
	pid_t self = getpid();
	pid_t worker = pipe_open(&output, NULL) ? fork() : -1;

	if (worker == 0)
		be_worker(supervisor, work, self, output.write);
	if (worker < 0) {
		error_set_errno(error, ERROR_HOST, "cannot start the job's worker");
		return -1;
	}
	fd_close(&output.write);
	bool ok = follow_worker(supervisor, worker, output.read, error);
	if (!ok)
		kill(worker, SIGKILL);
	int status = child_wait(worker);
	process_tree_end();
	while (move_output(supervisor, output.read, NULL) > 0)
		;
	job_log_write(supervisor->log, "", 0, NULL);
	json_t *saved = job_folder_load(supervisor->id, NULL);
	if (saved) {
		json_decref(supervisor->record);
		supervisor->record = saved;
	}
	return ok ? status : -1;
}

/* For a worker that left no outcome of its own. */
static void conclude(Supervisor *supervisor, int status, const GError *error)
{
	json_t *record = supervisor->record;

	if (is_cancelled(supervisor)) {
		job_folder_set_outcome(record, STATUS_CANCELLED, ERROR_FAILED, CAUSE_NONE,
				       "the job was cancelled");
	} else if (error_is(error, ERROR_INTERRUPTED) || status == 128 + SIGKILL || status == 128 + SIGTERM) {
		job_folder_set_outcome(record, STATUS_LOST, ERROR_HOST, CAUSE_NONE,
				       "the job was killed on its host\nBuild again.");
	} else if (error) {
		job_folder_set_failure(record, error);
	} else if (status == 0) {
		job_folder_set_outcome(
			record, STATUS_FAILED, ERROR_HOST, CAUSE_DISK_FULL,
			"the job could not save its record: the host's disk is full\n"
			"Free some space there, for example with 'pkgferry gc', and try again.");
	} else {
		g_autofree char *message = g_strdup_printf(
			"pkgferry's worker crashed with status %d\nReport this, with the log and the record.",
			status);
		job_folder_set_outcome(record, STATUS_FAILED, ERROR_HOST, CAUSE_NONE, message);
	}
}

/* Holds room for that many copies of the record. */
static void reserve_space(const char *id, int copies)
{
	g_autofree char *record = job_folder_path(id, "record.json");
	g_autofree char *path = job_folder_path(id, "reserve");
	g_auto(Fd) fd = file_open(path, O_WRONLY | O_CREAT, 0644, NULL);
	int64_t size = copies * (RESERVE_SIZE + file_size(record));

	if (file_size(path) < size || ftruncate(fd, size) < 0)
		posix_fallocate(fd, 0, size);
}

/* Layers hold setuid programs of the range's root, and builds may hold secrets. */
static bool make_private_cache(GError **error)
{
	g_autofree char *cache = paths_cache(NULL, NULL);

	return folder_make(cache, error) &&
	       (chmod(cache, 0700) == 0 || error_set_errno(error, ERROR_HOST, "cannot protect %s", cache));
}

static void run_stages(Supervisor *supervisor)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *now = record_now();
	int status = -1;

	record_status_set(supervisor->record, STATUS_RUNNING);
	record_started_set(supervisor->record, now);
	g_auto(Options) options = options_resolve(record_request(supervisor->record));
	watch_start(&supervisor->watch, supervisor->id, &options);
	/* By then the worker holds those of its roots that exist. */
	supervisor->next_room_check = g_get_monotonic_time() + ROOM_PAUSE_US;
	supervisor->room =
		(Room){ .is_building = true,
			.may_ask_servers = request_may_download(record_request(supervisor->record)) };
	bool ready = job_folder_save(supervisor->record, &error) && make_private_cache(&error) &&
		     identity_load(&supervisor->identity, &error) &&
		     identity_enter(&supervisor->identity, &error) && node_enter_scratch(&error);
	if (ready)
		status = run_worker(supervisor, stages_run, &error);
	/* On a full disk this frees room for the log's last words and the closing stages. */
	reserve_space(supervisor->id, 1);
	if (!record_outcome(supervisor->record))
		conclude(supervisor, status, error);

	g_autofree char *message = g_strdup(record_error_message(supervisor->record));
	if (*message)
		job_log_error(supervisor->log, message);
	watch_finish(&supervisor->watch, supervisor->record);
	const char *revised = record_error_message(supervisor->record);
	if (g_strcmp0(message, revised) != 0)
		job_log_error(supervisor->log, revised);

	watch_start(&supervisor->watch, supervisor->id, &(Options){ .timeout = CLOSING_TIMEOUT });
	if (job_folder_save(supervisor->record, NULL))
		run_worker(supervisor, stages_close, NULL);
}

/* The lock passes to the child, so the job never looks dead. False in the process that is to return. */
static bool take_over(const char *id, bool detach, GError **error)
{
	g_autofree char *path = job_folder_path(id, "pid");
	pid_t child = detach ? fork() : 0;

	if (child < 0)
		return error_set_errno(error, ERROR_HOST, "cannot start the job");
	if (detach && child == 0)
		return true;
	g_autofree char *number = g_strdup_printf("%d\n", child ? child : getpid());
	return file_write(path, number, -1, 0644, error) && !detach;
}

bool supervisor_run(const char *id, bool detach, GError **error)
{
	g_autofree char *lock_path = job_folder_path(id, "lock");
	g_autofree char *holder = g_strconcat("job ", id, NULL);
	g_autoptr(GError) fault = NULL;
	Supervisor supervisor = { id };

	umask(022);
	prctl(PR_SET_NAME, "pkgferry");
	interrupt_catch();
	signal(SIGPIPE, SIG_IGN);
	lock_set_holder(holder);
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "the job", NULL, error);
	g_autoptr(json_t) submitted = lock >= 0 ? job_folder_load(id, error) : NULL;
	if (!submitted || record_status(submitted) != STATUS_QUEUED)
		return submitted != NULL;
	g_autoptr(JobLog) log = job_log_open(id, error);
	if (!log)
		return false;
	if (!take_over(id, detach, &fault))
		return !fault || error_set(error, ERROR_HOST, "%s", fault->message);

	if (request_is_idle(record_request(submitted)))
		priority_lower();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	reserve_space(id, 3);
	supervisor.record = json_incref(submitted);
	supervisor.log = log;
	run_stages(&supervisor);
	g_autoptr(json_t) record = supervisor.record;
	bool is_needed =
		record_outcome(record) != STATUS_OK && request_action(record_request(record)) == ACTION_BUILD;
	if (!supervisor_seal(record, error))
		return false;
	g_autofree char *work = node_scratch(NULL) ? job_work_path(id, NULL) : NULL;
	return is_needed || !work || folder_remove(work, error);
}

bool supervisor_seal(json_t *record, GError **error)
{
	/* A job that died ran no closing stage. */
	if (!json_is_object(record_diagnosis(record)) && record_outcome(record) != STATUS_OK)
		record_diagnosis_set(record, job_diagnosis_new(record, NULL));
	/* Before the seal, after which the next build may start. */
	g_autoptr(json_t) ended = json_copy(record);
	record_status_set(ended, record_outcome(record));
	parallel_remember(ended);
	if (!job_folder_seal(record, error))
		return false;
	job_index_add(record);
	return true;
}
