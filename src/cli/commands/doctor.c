#include "cli/commands.h"

#include "cli/view/examination.h"
#include "model/checkup.h"

static void check_driver(json_t *checks)
{
	if (!g_getenv("PKGFERRY_SSH"))
		checkup_program(checks, "ssh", CHECKUP_WARNING, "for -H",
				"openssh-client (Debian) or openssh (Arch)");
	checkup_program(checks, "pacman-conf", CHECKUP_WARNING, "for profiles with a pacman.conf",
			"pacman-package-manager (Debian) or pacman (Arch)");
}

int cmd_doctor(char **argv, GError **error)
{
	const Usage usage = { "",
			      "Tries whether this machine can build and drive builds, and names each fix.", 0,
			      0 };
	g_auto(ExamineOptions) options = { 0 };
	g_auto(GStrv) operands = options_parse(argv, &usage, examine_options_entries(&options), NULL, error);
	g_autoptr(json_t) call = operands ? examine_call(&options, error) : NULL;
	g_autoptr(Host) host = call ? host_find(NULL, options.agent_path, error) : NULL;
	json_t *report = host ? examine_host(host, call, error) : NULL;

	if (!report)
		return ERROR_HOST;
	g_autoptr(json_t) reports = json_pack("[o]", report);
	check_driver(document_array(report, "checks"));
	examine_show(report, &options);
	return examine_finish(reports, &options);
}
