#include "cli/commands.h"

#include "cli/view/results.h"
#include "inspect/check.h"
#include "inspect/linkage.h"
#include "inspect/target.h"

static Scan *scan_all(char **paths, const char *arch, const char *root, GError **error)
{
	/* /tmp is often held in memory, and one library can have gigabytes. */
	const char *spill_folder = g_getenv("TMPDIR");
	g_autoptr(Scan) scan =
		scan_new(machine_find(arch), spill_folder && *spill_folder ? spill_folder : "/var/tmp");
	g_autoptr(json_t) installed = NULL;

	if (root && !(installed = linkage_read_installed(root, error)))
		return NULL;
	for (char **path = paths; *path; path++)
		if (!scan_path(scan, *path, error))
			return NULL;
	if (installed)
		linkage_check_needed(scan, installed);
	return g_steal_pointer(&scan);
}

int cmd_targets(char **argv, GError **error)
{
	g_auto(GStrv) lists = NULL;
	g_auto(GStrv) exceptions = NULL;
	g_autofree char *arch = NULL;
	g_autofree char *root = NULL;
	gboolean json = FALSE;
	const Usage usage = { "FILE...", "Lists the GPU code in packages, folders and files." };
	const GOptionEntry entries[] = {
		LIST_OPTION("expect", 0, lists, "Fail unless every bundle serves these targets", "LIST"),
		LIST_OPTION("except", 0, exceptions, "Let these files pass, or lack that target; repeatable",
			    "GLOB[@TARGET]"),
		TEXT_OPTION("arch", 'a', arch, "Fail on ELF files for any other CPU", "ARCH"),
		TEXT_OPTION("root", 0, root, "Look for needed libraries among the packages installed there",
			    "DIR"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);
	g_auto(GStrv) expected = NULL;

	if (!paths || !exceptions_validate((const char *const *)exceptions, error))
		return ERROR_INPUT;
	g_autofree char *list = lists ? g_strjoinv(",", lists) : NULL;
	if (list && !(expected = target_list_parse(list, error)))
		return ERROR_INPUT;
	g_autoptr(Scan) scan = options_check_arch(arch, error) ? scan_all(paths, arch, root, error) : NULL;
	if (!scan)
		return ERROR_INPUT;

	const CheckRules rules = {
		.expected = (const char *const *)expected,
		.exceptions = (const char *const *)exceptions,
		.machine_exceptions = (const char *const *)exceptions,
		.needs_code = expected != NULL,
		.needs_every_file = true,
		.needs_machine = arch != NULL,
	};
	g_autoptr(json_t) report = check_report(scan, &rules);
	return check_report_show(report, scan, json);
}
