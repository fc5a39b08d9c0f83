#include "cli/commands.h"

#include "cli/view/console.h"
#include "driver/farm/farm.h"
#include "report/report.h"

/* The plan that a farm has left in the first of these folders that has one, or NULL. */
static char *find_plan(const char *const *folders)
{
	for (; *folders; folders++) {
		g_autofree char *path = g_build_filename(*folders, FARM_PLAN_FILE, NULL);

		if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&path);
	}
	return NULL;
}

int cmd_report(char **argv, GError **error)
{
	g_autofree char *output = NULL;
	g_autofree char *plan = NULL;
	g_autofree char *title = NULL;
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
		{ NULL },
	};
	g_auto(GStrv) inputs = options_parse(argv, &usage, entries, NULL, error);

	if (!inputs)
		return ERROR_INPUT;
	if (!output || !*output)
		return error_set(error, ERROR_INPUT, "the site needs a folder\nName one with -o DIR.");
	const char *const *places =
		*inputs ? (const char *const *)inputs : STRINGS(build_options_output(NULL, "."));
	if (!plan)
		plan = find_plan(places);
	const ReportSettings settings = { output, places, plan, title };
	g_autoptr(Console) console = console_new(stdout);
	return report_write(&settings, console_reporter(console), error) ? 0 : ERROR_FAILED;
}
