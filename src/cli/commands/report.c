#include "cli/commands.h"

#include "cli/view/console.h"
#include "driver/farm/farm.h"
#include "report/report.h"

int cmd_report(char **argv, GError **error)
{
	g_autofree char *output = NULL;
	g_autofree char *plan = NULL;
	g_autofree char *title = NULL;
	g_autofree char *replay = NULL;
	const Usage usage = {
		"[RECORD|FOLDER...]",
		"Writes a static status page from records. Without any, it searches $PKGDEST, or\n"
		"else this folder."
	};
	const GOptionEntry entries[] = {
		TEXT_OPTION("output", 'o', output, "Write the site into DIR", "DIR"),
		TEXT_OPTION("plan", 0, plan,
			    "Add the recipes that have no record, from the output of 'plan --json'", "FILE"),
		TEXT_OPTION("title", 0, title, "The page's heading", "TEXT"),
		TEXT_OPTION("replay", 0, replay,
			    "Also publish what a replay of these jobs needs (default: none)",
			    "none|failures|all"),
		{ NULL },
	};
	g_auto(GStrv) inputs = options_parse(argv, &usage, entries, NULL, error);

	if (!inputs)
		return ERROR_INPUT;
	if (!output || !*output)
		return error_set(error, ERROR_INPUT, "the site needs a folder\nName one with -o DIR.");
	const char *const *places =
		*inputs ? (const char *const *)inputs : STRINGS(build_options_output(NULL, "."));
	ReportSettings settings = { output, places, plan, FARM_PLAN_FILE, title };
	while (replay && g_strcmp0(replay_choices[settings.replays], replay) != 0)
		if (!replay_choices[++settings.replays])
			return error_set(error, ERROR_INPUT,
					 "--replay cannot be '%s'\nGive none, failures or all.", replay);
	g_autoptr(Console) console = console_new(stdout);
	return report_write(&settings, console_reporter(console), error) ? 0 : ERROR_FAILED;
}
