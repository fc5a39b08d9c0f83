#include "cli/commands.h"

#include "cli/view/results.h"
#include "driver/host/maintenance.h"

int cmd_doctor(char **argv, GError **error)
{
	const Usage usage = { "",
			      "Tries whether this machine can build and drive builds, and names each fix." };
	g_auto(ExamineOptions) options = { 0 };
	g_auto(GStrv) operands = options_parse_examine(argv, &usage, NULL, &options, error);
	g_autoptr(json_t) call = operands ? examine_call(options.profile, options.arch, error) : NULL;
	g_autoptr(Host) host = call ? host_find(NULL, options.agent_path, error) : NULL;
	json_t *report = host ? examine_host(host, call, error) : NULL;

	if (!report)
		return ERROR_HOST;
	g_autoptr(json_t) reports = json_pack("[o]", report);
	examine_driver(report);
	if (!options.json)
		examine_show(report);
	return examine_finish(reports, options.json);
}
