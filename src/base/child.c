#include "base/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int child_exit_status(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int child_wait(GPid child)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return child_exit_status(status);
}

static void die_with_parent(void *unused G_GNUC_UNUSED)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int child_run(const Child *child, char **out, char **err, GError **error)
{
	GSpawnFlags flags = G_SPAWN_SEARCH_PATH | (out ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL) |
			    (err ? 0 : G_SPAWN_STDERR_TO_DEV_NULL);
	g_autoptr(GError) fault = NULL;
	int status;

	if (g_spawn_sync(child->folder, (char **)child->argv, (char **)child->environment, flags,
			 die_with_parent, NULL, out, err, &status, &fault))
		return child_exit_status(status);
	if (g_error_matches(fault, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT))
		error_set(error, ERROR_HOST,
			  "%s is not installed on %s\nInstall it, or add its folder to PATH.", child->argv[0],
			  g_get_host_name());
	else
		error_set(error, ERROR_HOST, "%s", fault->message);
	return -1;
}

bool child_check(const Child *child, char **out, GError **error)
{
	g_autofree char *err = NULL;
	int status = child_run(child, out, &err, error);

	if (status > 0)
		error_set(error, ERROR_HOST, "%s failed with status %d: %s", child->argv[0], status,
			  g_strstrip(err));
	return status == 0;
}
