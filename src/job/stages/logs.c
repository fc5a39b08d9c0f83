/* Keeps the logs that makepkg's --log and namcap left in /logdest, whether or not the build succeeded. */
#include "job/stages/stages.h"

#include "base/files.h"
#include "job/folder.h"
#include "model/record.h"

enum {
	LOG_LIMIT = 4000
};

bool stage_logs(Job *job, GError **error)
{
	g_autofree char *logdest = job_work_path(job->id, "logdest");
	g_auto(GStrv) names = folder_list(logdest);

	for (int i = 0; names[i] && i < LOG_LIMIT; i++) {
		bool is_log = record_is_step_log_name(names[i]);
		g_auto(Fd) fd = is_log ? file_open_beneath(logdest, names[i], NULL) : -1;
		if (fd < 0)
			continue;
		json_t *kept = job_keep_file(job, fd, names[i], error);
		if (!kept)
			return false;
		json_array_append_new(record_step_logs_open(job->record), kept);
	}
	return true;
}
