/* The table of jobs. */
#include "cli/view/print.h"
#include "cli/view/results.h"
#include "model/job_summary.h"

static char *running_time(const JobSummary *job)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(job->started, NULL);
	g_autoptr(GDateTime) end = job_summary_is_finished(job)
					   ? g_date_time_new_from_iso8601(job->finished, NULL)
					   : g_date_time_new_now_utc();

	/* A lost job's end is only when somebody noticed. */
	if (!start || !end || job->status == STATUS_LOST)
		return g_strdup("-");
	return print_duration((double)g_date_time_difference(end, start) / G_USEC_PER_SEC);
}

void jobs_print(const GPtrArray *summaries)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	g_ptr_array_add(rows,
			g_strdupv((char **)STRINGS("JOB", "PACKAGE", "PROFILE", "STATUS", "TIME", "STAGE")));
	for (guint i = 0; i < summaries->len; i++) {
		const JobSummary *job = summaries->pdata[i];
		bool ok = job->status == STATUS_OK;
		const char *colour = job_summary_is_finished(job) ? RED : YELLOW;
		g_autofree char *status = g_strconcat(ok ? GREEN : colour, status_names[job->status], NULL);
		g_autofree char *time = running_time(job);

		g_ptr_array_add(rows, g_strdupv((char **)STRINGS(job->job, job->name, job->profile, status,
								 time, ok ? "-" : job->stage)));
	}
	print_table(stdout, rows);
}
