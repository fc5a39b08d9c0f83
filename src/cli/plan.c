#include "base/machine.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/plan_print.h"
#include "cli/print.h"
#include "driver/survey.h"

int cmd_plan(int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	g_autofree char *arch = NULL;
	gboolean trust = false, json = false, dot = false;
	const GOptionEntry entries[] = {
		{ "arch", 'a', 0, G_OPTION_ARG_FILENAME, &arch, "The target architecture", "ARCH" },
		{ "trust-srcinfo", 0, 0, G_OPTION_ARG_NONE, &trust, "Read .SRCINFO files" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print JSON" },
		{ "dot", 0, 0, G_OPTION_ARG_NONE, &dot, "Print a graph for Graphviz" },
		{ NULL },
	};
	g_auto(GStrv) folders =
		options_parse(argv, &(Usage){ "DIR...", "Orders recipes.", 1, -1 }, entries, NULL, error);
	g_autoptr(Survey) survey = folders ? survey_new(arch ? arch : machine_host_name(), false,
							(const char *const *)folders, ".SRCINFO", NULL, error)
					   : NULL;

	if (!survey || !survey_trust_srcinfo(survey, NULL, NULL, NULL, error))
		return -1;

	g_autoptr(json_t) plan = survey_plan(survey, NULL, false);
	if (json)
		print_json(plan);
	else if (dot)
		plan_print_dot(stdout, plan);
	else
		plan_print_text(stdout, plan);
	return 0;
}
