#include "base/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

GStrv strings_join(const char *const *first, const char *const *second)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (; first && *first; first++)
		g_strv_builder_add(builder, *first);
	for (; second && *second; second++)
		g_strv_builder_add(builder, *second);
	return g_strv_builder_end(builder);
}

int strings_compare(const void *first, const void *second)
{
	return g_strcmp0(*(char *const *)first, *(char *const *)second);
}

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

#define SPAWN_FLAGS (G_SPAWN_SEARCH_PATH | G_SPAWN_FILE_AND_ARGV_ZERO)

static GStrv file_and_arguments(const Child *child)
{
	return strings_join(STRINGS(child->program ?: child->argv[0]), child->argv);
}

GPid child_start(const Child *child, const int *fds, size_t count, GSpawnChildSetupFunc prepare,
		 GError **error)
{
	GSpawnFlags flags = SPAWN_FLAGS | G_SPAWN_DO_NOT_REAP_CHILD |
			    (fds[0] == STDIN_FILENO ? G_SPAWN_CHILD_INHERITS_STDIN : 0) |
			    (fds[1] < 0 ? G_SPAWN_STDOUT_TO_DEV_NULL : 0) |
			    (fds[2] < 0 ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
	g_auto(GStrv) argv = file_and_arguments(child);
	g_autofree int *numbers = g_new(int, count);
	g_autoptr(GError) fault = NULL;
	int standard[3];
	GPid pid;

	for (int i = 0; i < (int)count; i++)
		numbers[i] = i;
	/* To GLib, -1 is a stream that stays as it is. */
	for (int i = 0; i < 3; i++)
		standard[i] = fds[i] == i ? -1 : fds[i];
	if (g_spawn_async_with_pipes_and_fds(child->folder, (const char *const *)argv, child->environment,
					     flags, prepare, NULL, standard[0], standard[1], standard[2],
					     fds + 3, numbers + 3, count - 3, &pid, NULL, NULL, NULL, &fault))
		return pid;
	error_set(error, ERROR_HOST, "%s", fault->message);
	return 0;
}

int child_run_attached(const Child *child, GError **error)
{
	GPid pid = child_start(child, (int[]){ STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO }, 3, NULL, error);

	return pid ? child_wait(pid) : -1;
}

static void prepare_run(void *input)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (*(Fd *)input >= 0)
		dup2(*(Fd *)input, STDIN_FILENO);
}

int child_run(const Child *child, char **out, char **err, GError **error)
{
	GSpawnFlags flags =
		SPAWN_FLAGS | (out ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL) | (err ? 0 : G_SPAWN_STDERR_TO_DEV_NULL);
	g_auto(GStrv) argv = file_and_arguments(child);
	g_auto(Fd) input = child->input ? file_open(child->input, O_RDONLY, 0, error) : -1;
	g_autoptr(GError) fault = NULL;
	int status;

	if (child->input && input < 0)
		return -1;
	if (g_spawn_sync(child->folder, argv, (char **)child->environment, flags, prepare_run, &input, out,
			 err, &status, &fault))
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
		error_set(error, ERROR_HOST | error_cause_in(err), "%s failed with status %d: %s",
			  child->argv[0], status, g_strstrip(err));
	return status == 0;
}
