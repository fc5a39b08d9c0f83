#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/farm/entry.h"

int cmd_plan(char **argv, GError **error)
{
	const Usage usage = { "DIR...",
			      "Shows what `build` would do with these options, and in which order." };
	g_auto(BuildOptions) options = { 0 };
	gboolean dot = false;
	const GOptionEntry entries[] = {
		FARM_OPTIONS(options),
		FLAG_OPTION("trust-srcinfo", 0, options.trusts_srcinfo,
			    "Read .SRCINFO files, which needs no build root"),
		FLAG_OPTION("dot", 0, dot, "Print the graph for Graphviz"),
		{ NULL },
	};

	if (!options_parse_build(argv, &usage, entries, &options, error))
		return ERROR_INPUT;
	if (dot && options.json)
		return error_set(error, ERROR_INPUT,
				 "--dot and --json both want standard output\nGive one of them.");

	Console *console = console_new(stderr);
	g_autoptr(json_t) plan = farm_preview(&options, console_reporter(console), error);
	console_free(console);
	if (!plan)
		return ERROR_INPUT;
	if (options.json)
		print_json(plan);
	else if (dot)
		plan_print_dot(stdout, plan);
	else
		plan_print_text(stdout, plan);
	return 0;
}
