#include "cli/commands.h"

#include "cli/session.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/record.h"

int cmd_cancel(char **argv, GError **error)
{
	const Usage usage = { "JOB...", "Stops jobs, and waits until nothing of them runs." };
	g_autofree char *agent_path = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("json", 0, json, "Print the records as JSON"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) ids = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(json_t) records = json_array();

	for (char **id = ids; id && *id; id++) {
		g_autoptr(Session) session = session_new(submitted_host(*id, agent_path, error), json);
		json_t *record = session ? jobs_cancel(session->connection, *id, error) : NULL;
		if (!record)
			return ERROR_HOST;
		json_array_append_new(records, record);
		if (record_status(record) == STATUS_CANCELLED)
			reporter_step(session->reporter, "Job %s is cancelled", *id);
		else
			reporter_step(session->reporter, "Job %s had ended already: %s", *id,
				      status_names[record_status(record)]);
	}
	session_conclude(json && ids, records);
	return 0;
}
