#include "cli/commands.h"

#include "cli/session.h"
#include "driver/jobs/note.h"

int cmd_attach(char **argv, GError **error)
{
	const Usage usage = { "JOB", "Follows a job to its end, and fetches its packages, log and record." };
	g_autofree char *agent_path = NULL;
	g_autofree char *chosen = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("output", 'o', chosen,
			    "Where results go (default: as for its build, else $PKGDEST or here)", "DIR"),
		FLAG_OPTION("json", 0, json, "Print the record as JSON"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) ids = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(Session) session = ids ? session_new(submitted_host(*ids, agent_path, error), json) : NULL;

	if (!session)
		return ERROR_INPUT;
	g_auto(Note) note = note_load(*ids);
	g_autofree char *output = build_options_make_output(chosen ?: note.folders.output, ".", error);
	json_t *record = output ? session_collect(session, *ids, &(Delivery){ output }, error) : NULL;
	g_autoptr(json_t) records = json_pack("[o]", record);
	return records ? session_conclude(json, records) : ERROR_HOST;
}
