#include "agent/launch/launcher.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "agent/launch/slurm.h"
#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "job/folder.h"
#include "job/supervisor.h"
#include "model/request.h"

#define EMPTY_LIST "as 0"

/* logind says what is in force, its compiled-in default included. */
bool logind_kills_sessions(void)
{
	g_autofree char *answer = NULL;
	g_autofree char *user = g_strdup_printf("\"%s\"", g_get_user_name());

	if (child_run(&(Child){ STRINGS("busctl", "--timeout=5", "get-property", "org.freedesktop.login1",
					"/org/freedesktop/login1", "org.freedesktop.login1.Manager",
					"KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers") },
		      &answer, NULL, NULL) != 0)
		return false;
	g_auto(GStrv) lines = g_strsplit(answer, "\n", -1);
	if (g_strv_length(lines) < 3)
		return false;
	const char *everyone = lines[0], *only = lines[1], *spared = lines[2];
	/* An empty list of those to spare means root. */
	if (strstr(spared, user) || (geteuid() == 0 && g_str_equal(spared, EMPTY_LIST)))
		return false;
	return g_str_equal(only, EMPTY_LIST) ? g_str_equal(everyone, "b true") : strstr(only, user) != NULL;
}

bool logind_user_lingers(void)
{
	g_autofree char *mark = g_build_filename("/var/lib/systemd/linger", g_get_user_name(), NULL);

	return file_exists(mark);
}

static void leave_session(void *unused G_GNUC_UNUSED)
{
	setsid();
}

/* `argv` is the file to execute and then its vector. No stream is inherited: it would hold ssh open. */
static int run_apart(const char *const *argv, GError **error)
{
	GPid child = child_start(&(Child){ argv + 1, "/", .program = *argv }, (int[]){ -1, -1, -1 }, 3,
				 leave_session, error);

	return child ? child_wait(child) : -1;
}

/* Through /proc it is this very program, even if an upgrade has replaced its file. */
static int run_self(const char *const *arguments, GError **error)
{
	g_auto(GStrv) argv = strings_join(STRINGS("/proc/self/exe", "pkgferry"), arguments);

	return run_apart((const char *const *)argv, error);
}

/* A scope of the user's manager is outside the login session, whose processes logind may kill. By default
 * systemd stops a whole scope when the kernel kills one compiler. One that has no such policy for scopes
 * refuses the property, with status 1. */
static int run_self_in_scope(const char *const *arguments, GError **error)
{
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", getpid());
	g_auto(GStrv) command = strings_join(STRINGS("--property=OOMPolicy=continue", program), arguments);
	int status = 1;

	for (size_t skipped = 0; skipped < 2 && status == 1; skipped++) {
		g_auto(GStrv) argv = strings_join(
			STRINGS("systemd-run", "systemd-run", "--user", "--scope", "--quiet", "--collect"),
			(const char *const *)command + skipped);
		status = run_apart((const char *const *)argv, error);
	}
	return status;
}

void launcher_detach(const char *const *arguments)
{
	if (!logind_kills_sessions() || run_self_in_scope(arguments, NULL) != 0)
		run_self(arguments, NULL);
}

static bool check_started(const char *id, const char *starter, int status, GError **error)
{
	g_autofree char *started = job_folder_path(id, "pid");

	if (status < 0)
		return false;
	/* One that was killed may have forked first. The job's lock tells whether it runs or is lost. */
	return file_exists(started) || status == 128 + SIGKILL || status == 128 + SIGTERM ||
	       error_set(error, ERROR_HOST,
			 "the job did not start: %s ended with status %d\nRun 'pkgferry doctor' on %s.",
			 starter, status, g_get_host_name());
}

static bool start_detached(const json_t *request, GError **error)
{
	const char *id = request_job(request);

	return check_started(id, "pkgferry", run_self(STRINGS("job", "--detach", id), error), error);
}

static bool start_in_scope(const json_t *request, GError **error)
{
	/* Without the host's name, in which systemd-run would expand a '$'. */
	g_autofree char *id = job_id_stem(request_job(request));

	return check_started(id, "systemd-run", run_self_in_scope(STRINGS("job", "--detach", id), error),
			     error);
}

/* A job that may die at logout is still better than none, but its log says so. */
static bool start_as_suits(const json_t *request, GError **error)
{
	static const char warning[] =
		"logind on this host kills a user's processes at logout, so this job may end with the "
		"connection\n"
		"Run 'loginctl enable-linger' there, and see that 'systemd-run --user --scope true' works.";
	g_autofree char *path = job_folder_path(request_job(request), JOB_WARNING);

	if (!logind_kills_sessions())
		return start_detached(request, error);
	if (!logind_user_lingers())
		file_write(path, warning, -1, 0644, NULL);
	if (start_in_scope(request, NULL))
		return true;
	file_write(path, warning, -1, 0644, NULL);
	return start_detached(request, error);
}

/* The supervisor looks for the job's `cancel` file, unless it was stopped. No other signal is safe: hosts
 * that share a home folder see each other's jobs, whose process ids mean something else here. */
static bool wake_supervisor(const json_t *request, GError **error G_GNUC_UNUSED)
{
	const char *id = request_job(request);
	g_autofree char *text = job_folder_read(id, "pid");
	gint64 process;

	if (text && g_ascii_string_to_signed(g_strstrip(text), 10, 2, G_MAXINT, &process, NULL) &&
	    job_folder_is_locked(id))
		kill((pid_t)process, SIGCONT);
	return true;
}

static const Launcher launchers[] = {
	{ "auto", start_as_suits, NULL, wake_supervisor },
	{ "setsid", start_detached, NULL, wake_supervisor },
	{ "systemd", start_in_scope, NULL, wake_supervisor },
	{ "slurm", slurm_start, slurm_is_waiting, slurm_cancel, slurm_explain },
};

const Launcher *launcher_for(const json_t *request, GError **error)
{
	const char *name = launcher_name(request_launcher(request));

	for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++)
		if (!name || g_str_equal(launchers[i].name, name))
			return &launchers[i];
	error_set(error, ERROR_HOST,
		  "the pkgferry on %s has no launcher '%s'\nUpgrade it, or correct hosts.conf.",
		  g_get_host_name(), name);
	return NULL;
}

static bool is_alive(const json_t *record)
{
	const json_t *request = record_request(record);
	const Launcher *launcher = launcher_for(request, NULL);

	/* The lock is asked twice, since a job may leave its queue in between. */
	if (job_folder_is_locked(record_job(record)))
		return true;
	return launcher && launcher->is_waiting &&
	       (launcher->is_waiting(request) || job_folder_is_locked(record_job(record)));
}

/* A power cut before the seal may have taken files that the record names. */
static void drop_damaged_files(json_t *record, json_t *files)
{
	g_autofree char *folder = job_folder_path(record_job(record), "files");

	for (size_t i = json_array_size(files); i > 0; i--) {
		File file = file_from_json(json_array_get(files, i - 1));
		g_autofree char *path = g_build_filename(folder, file.name, NULL);
		g_autofree char *sha256 = digest_of_file(path, NULL);
		if (!sha256 || g_strcmp0(sha256, file.sha256) != 0) {
			json_array_remove(files, i - 1);
			record_forget_outcome(record);
		}
	}
}

static bool seal_dead(json_t *record, GError **error)
{
	g_autofree char *cancel = job_folder_path(record_job(record), "cancel");
	const Launcher *launcher = launcher_for(record_request(record), NULL);

	drop_damaged_files(record, record_artifacts(record));
	drop_damaged_files(record, record_attachments(record));
	/* A job that died after its last stage has lost nothing. */
	if (!record_outcome(record) && file_exists(cancel))
		job_folder_set_outcome(record, STATUS_CANCELLED, ERROR_FAILED, CAUSE_NONE,
				       "the job was cancelled");
	if (!record_outcome(record) && launcher && launcher->explain)
		launcher->explain(record);
	if (!record_outcome(record))
		job_folder_set_outcome(
			record, STATUS_LOST, ERROR_HOST, CAUSE_NONE,
			"the job died without a result: it was killed, or its host went down\n"
			"Build again; 'pkgferry doctor' there looks for what may have killed it.");
	return supervisor_seal(record, error);
}

json_t *launcher_record(const char *id, GError **error)
{
	g_autoptr(json_t) first = job_folder_load(id, error);

	if (!first || record_is_finished(first) || is_alive(first))
		return g_steal_pointer(&first);

	/* It may be starting, or have finished since it was read. */
	g_autofree char *lock_path = job_folder_path(id, "change.lock");
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "the job", NULL, error);
	G_GNUC_UNUSED g_auto(Fd) bar = job_folder_bar(id);
	bool alive = lock >= 0 && is_alive(first);
	g_autoptr(json_t) record = lock >= 0 ? job_folder_load(id, error) : NULL;
	if (record && !alive && !record_is_finished(record) && !seal_dead(record, error)) {
		/* On a full disk the seal cannot be saved, but the log can still be fetched by it. */
		if (!record_is_finished(record))
			return NULL;
		g_clear_error(error);
	}
	return g_steal_pointer(&record);
}
