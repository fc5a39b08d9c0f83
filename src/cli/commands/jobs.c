#include "cli/commands.h"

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
	g_autoptr(json_t) records = json_array();

	if (!operands)
		return ERROR_INPUT;
	for (const char *const *name = hosts ? (const char *const *)hosts : STRINGS("local"); *name; name++) {
		g_autoptr(Session) session = session_new(host_find(*name, agent_path, error), json);
		g_autoptr(json_t) listed = session ? jobs_list(session->connection, !json, error) : NULL;
		if (!listed)
			return ERROR_HOST;
		json_array_extend(records, listed);
	}
	if (json)
		session_conclude(true, records);
	else
		summary_print_jobs(records);
	return 0;
}
