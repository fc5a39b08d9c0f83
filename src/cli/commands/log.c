#include "cli/commands.h"

#include <signal.h>

#include "base/interrupt.h"
#include "cli/view/results.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"

int cmd_log(char **argv, GError **error)
{
	const Usage usage = { "JOB", "Prints a job's log from its host." };
	g_autofree char *agent_path = NULL;
	gboolean follow = FALSE, timestamps = FALSE, slowest = FALSE, json = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("follow", 'f', follow, "Go on until the job ends"),
		FLAG_OPTION("timestamps", 0, timestamps,
			    "Put the time since the job's start before each line"),
		FLAG_OPTION("slowest", 0, slowest, "List the longest silences in place of the log"),
		FLAG_OPTION("json", 0, json, "Print those as JSON"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) ids = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(Session) session = ids ? session_new(submitted_host(*ids, agent_path, error), false) : NULL;

	if (!session)
		return ERROR_INPUT;
	if (slowest ? follow || timestamps : json)
		return error_set(error, ERROR_INPUT,
				 "these options do not go together\n--slowest takes only --json, and --json "
				 "needs --slowest.");
	console_end_with_reader(session->console);
	if (slowest)
		timed_log_print_slowest(session, *ids, json, error);
	else if (timestamps)
		timed_log_print(session, *ids, follow, error);
	else
		json_decref(jobs_follow(session->connection, *ids, follow, -1, error));
	if (!interrupt_is_pending())
		return 0;
	g_clear_error(error);
	return 128 + SIGINT;
}
