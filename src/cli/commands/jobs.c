#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/jobs/jobs.h"

int cmd_jobs(char **argv, GError **error)
{
	const Usage usage = { NULL, "Lists the jobs of this machine, or of hosts, oldest first." };
	g_autofree char *agent_path = NULL;
	g_auto(GStrv) hosts = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		LIST_OPTION("host", 'H', hosts, "An ssh destination or a configured host; repeatable",
			    "DEST"),
		FLAG_OPTION("json", 0, json, "Print the records as JSON"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(GPtrArray) summaries = g_ptr_array_new_with_free_func(g_free);
	g_auto(Spool) records = { 0 };

	if (!operands)
		return ERROR_INPUT;
	if (json && !spool_open(&records, error))
		return ERROR_HOST;
	for (const char *const *name = hosts ? (const char *const *)hosts : STRINGS("local"); *name; name++) {
		g_autoptr(Session) session = session_new(host_find(*name, agent_path, error), json);
		if (!session || !(json ? jobs_visit_records(session->connection, spool_add, &records, error)
				       : jobs_list_summaries(session->connection, summaries, error)))
			return ERROR_HOST;
	}
	if (json)
		return spool_print(&records, "jobs", error) ? 0 : ERROR_HOST;
	jobs_print(summaries);
	return 0;
}
