#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "diagnose/files.h"

int cmd_diff(char **argv, GError **error)
{
	gboolean json = false, exit_code = false;
	const Usage usage = { "OLD NEW", "Lists what changed between two records, or two CMake caches." };
	const GOptionEntry entries[] = {
		FLAG_OPTION("exit-code", 0, exit_code, "Exit with status 1 if they differ"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);

	if (!paths)
		return ERROR_INPUT;
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(json_t) changes = diagnose_differences(paths, console_reporter(console), error);
	if (!changes)
		return ERROR_INPUT;

	bool same = json_array_size(changes) == 0;
	g_autoptr(json_t) document = json_pack("{sb sO}", "same", same, "changes", changes);
	if (json)
		print_json(document);
	else if (same)
		print(stdout, "Nothing differs.\n");
	else
		changes_report(stdout, changes);
	return exit_code && !same ? ERROR_FAILED : 0;
}
