/* The two commands that pkgferry calls itself. */
#include "cli/commands.h"

#include <sys/prctl.h>

#include "agent/calls/calls.h"
#include "cli/options.h"
#include "job/folder.h"
#include "job/supervisor.h"
#include "model/record.h"
#include "model/request.h"

int cmd_agent(int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	static const Usage usage = { NULL, "Serves a driver on standard input and output.", 0, 0 };
	g_auto(GStrv) operands = options_parse(argv, &usage, NULL, NULL, error);

	prctl(PR_SET_NAME, "pkgferry");
	return operands && agent_serve(error) ? 0 : ERROR_HOST;
}

int cmd_job(int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	static const Usage usage = { "JOB", "Runs a job that was submitted to this machine.", 1, 1 };
	gboolean detach = FALSE;
	const GOptionEntry entries[] = {
		{ "detach", 0, 0, G_OPTION_ARG_NONE, &detach, "Return once it has started" },
		{ NULL },
	};
	g_auto(GStrv) ids = options_parse(argv, &usage, entries, NULL, error);

	if (ids && !job_id_is_valid(*ids))
		return error_set(error, ERROR_INPUT, "'%s' is not a job's id", *ids);
	if (!ids || !supervisor_run(*ids, detach, error))
		return ERROR_HOST;

	/* Slurm starts what waits for this job only if the status is 0. */
	g_autoptr(json_t) record = detach ? NULL : job_folder_load(*ids, NULL);
	return record ? record_exit_status(record) : 0;
}
