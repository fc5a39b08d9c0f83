#include "agent/launch/launcher.h"

#include <signal.h>
#include <unistd.h>

#include "agent/launch/logind.h"
#include "agent/launch/slurm.h"
#include "base/child.h"
#include "base/files.h"
#include "job/folder.h"
#include "model/request.h"

enum {
	NOTE_LIMIT = 4096
};

static void leave_session(void *unused G_GNUC_UNUSED)
{
	setsid();
}

/* `argv` is the file to execute and then its vector. No stream is inherited: it would hold ssh open. */
static bool spawn_and_await(const char *id, const char *const *argv, GError **error)
{
	g_autofree char *started = job_folder_path(id, "pid");
	GPid child = child_start(&(Child){ argv + 1, "/", .program = *argv }, (int[]){ -1, -1, -1 }, 3,
				 leave_session, error);

	if (!child)
		return false;
	int status = child_wait(child);
	/* One that was killed may have forked first. The job's lock tells whether it runs or is lost. */
	return file_exists(started) || status == 128 + SIGKILL || status == 128 + SIGTERM ||
	       error_set(error, ERROR_HOST,
			 "the job did not start: %s ended with status %d\nRun 'pkgferry doctor' on %s.",
			 argv[1], status, g_get_host_name());
}

/* Through /proc the job runs this very program, even if an upgrade has replaced its file. */
static bool start_detached(const json_t *request, GError **error)
{
	const char *id = request_job(request);

	return spawn_and_await(id, STRINGS("/proc/self/exe", "pkgferry", "job", "--detach", id), error);
}

/* A scope of the user's manager is outside the login session, whose processes logind may kill. */
static bool start_in_scope(const json_t *request, GError **error)
{
	/* Without the host's name, in which systemd-run would expand a '$'. */
	g_autofree char *id = job_id_stem(request_job(request));
	g_autofree char *program = g_strdup_printf("/proc/%d/exe", getpid());

	return spawn_and_await(id,
			       STRINGS("systemd-run", "systemd-run", "--user", "--scope", "--quiet",
				       "--collect", program, "job", "--detach", id),
			       error);
}

/* A job that may die at logout is still better than none, but its log says so. */
static bool start_as_suits(const json_t *request, GError **error)
{
	static const char warning[] =
		"logind on this host kills a user's processes at logout, so this job may end with the "
		"connection\n"
		"Run 'loginctl enable-linger' there, and see that 'systemd-run --user --scope true' works.";
	g_autofree char *path = job_folder_path(request_job(request), "warning");

	if (!logind_kills_sessions())
		return start_detached(request, error);
	if (!logind_user_lingers())
		file_write(path, warning, -1, 0644, NULL);
	if (start_in_scope(request, NULL))
		return true;
	file_write(path, warning, -1, 0644, NULL);
	return start_detached(request, error);
}

char *launcher_warning(const char *id)
{
	g_autofree char *path = job_folder_path(id, "warning");

	return file_read(path, NOTE_LIMIT, NULL, NULL);
}

/* The supervisor looks for the job's `cancel` file, unless it was stopped. No other signal is safe: hosts
 * that share a home folder see each other's jobs, whose process ids mean something else here. */
static bool wake_supervisor(const json_t *request, GError **error G_GNUC_UNUSED)
{
	const char *id = request_job(request);
	g_autofree char *path = job_folder_path(id, "pid");
	g_autofree char *text = file_read(path, NOTE_LIMIT, NULL, NULL);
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
	const char *name = document_string(request_launcher(request), "name");

	for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++)
		if (!name || g_str_equal(launchers[i].name, name))
			return &launchers[i];
	error_set(error, ERROR_HOST,
		  "the pkgferry on %s has no launcher '%s'\nUpgrade it, or correct hosts.conf.",
		  g_get_host_name(), name);
	return NULL;
}
