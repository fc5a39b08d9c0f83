#include "cli/commands.h"

#include "job/folder.h"
#include "job/supervisor.h"
#include "model/request.h"

int cmd_job(char **argv, GError **error)
{
	const Usage usage = { "JOB", "Runs a job that was submitted to this machine." };
	gboolean detach = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("detach", 0, detach, "Return once it has started"),
		NODE_OPTIONS,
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
