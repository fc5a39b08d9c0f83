#include "cli/commands.h"

#include "cli/view/check.h"
#include "cli/view/print.h"
#include "inspect/check.h"
#include "inspect/exceptions.h"
#include "inspect/linkage.h"

typedef struct {
	GStrv lists, exceptions;
	char *arch, *root;
	gboolean json;
} Options;

static void options_clear(Options *options)
{
	g_strfreev(options->lists);
	g_strfreev(options->exceptions);
	g_free(options->arch);
	g_free(options->root);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static GStrv parse(char **argv, Options *options, GError **error)
{
	const Usage usage = { "FILE...", "Lists the GPU code in packages, folders and files.", 1, -1 };
	const GOptionEntry entries[] = {
		LIST_OPTION("expect", 0, options->lists, "Fail unless every bundle serves these targets",
			    "LIST"),
		LIST_OPTION("except", 0, options->exceptions,
			    "Let these files pass, or lack that target; repeatable", "GLOB[@TARGET]"),
		TEXT_OPTION("arch", 'a', options->arch, "Fail on ELF files for any other CPU", "ARCH"),
		TEXT_OPTION("root", 0, options->root,
			    "Look for needed libraries among the packages installed there", "DIR"),
		JSON_OPTION(options->json),
		{ NULL },
	};

	return options_parse(argv, &usage, entries, NULL, error);
}

static Scan *scan_all(char **paths, const Options *options, GError **error)
{
	const Machine *machine = machine_find(options->arch);
	/* /tmp is often held in memory, and one library can have gigabytes. */
	const char *spill_folder = g_getenv("TMPDIR");
	g_autoptr(Scan) scan = scan_new(machine, spill_folder && *spill_folder ? spill_folder : "/var/tmp");
	g_autoptr(json_t) installed = NULL;

	if (options->arch && !machine) {
		error_set(error, ERROR_INPUT, "unknown architecture '%s'\nName it as 'uname -m' does.",
			  options->arch);
		return NULL;
	}
	if (options->root && !(installed = linkage_read_installed(options->root, error)))
		return NULL;
	for (char **path = paths; *path; path++)
		if (!scan_path(scan, *path, error))
			return NULL;
	if (installed)
		linkage_check_needed(scan, installed);
	return g_steal_pointer(&scan);
}

static bool has_error_of_kind(const json_t *report, const char *kind)
{
	document_each(finding, json_object_get(report, "findings"))
		if (g_str_equal(document_text(finding, "kind"), kind) &&
		    g_str_equal(document_text(finding, "severity"), "error"))
			return true;
	return false;
}

static int show(json_t *report, const Scan *scan, bool as_json)
{
	bool ok = document_flag(report, "ok");

	if (as_json) {
		json_object_set_new(report, "files", check_list_files(scan));
		print_json(report);
	} else if (ok && json_array_size(json_object_get(report, "table")) == 0) {
		print(stdout, "No GPU code was found.\n");
	} else {
		check_report_print_table(stdout, report);
	}
	check_report_print_findings(report);
	if (has_error_of_kind(report, "damaged")) {
		print(stderr, "Fetch or build the damaged file again, or leave it out with --except.\n");
		return ERROR_INPUT;
	}
	return ok ? 0 : ERROR_FAILED;
}

int cmd_targets(char **argv, GError **error)
{
	g_auto(Options) options = { 0 };
	g_auto(GStrv) paths = parse(argv, &options, error);
	g_auto(GStrv) expected = NULL;

	if (!paths || !exceptions_validate((const char *const *)options.exceptions, error))
		return ERROR_INPUT;
	g_autofree char *list = options.lists ? g_strjoinv(",", options.lists) : NULL;
	if (list && !(expected = target_list_parse(list, error)))
		return ERROR_INPUT;
	g_autoptr(Scan) scan = scan_all(paths, &options, error);
	if (!scan)
		return ERROR_INPUT;

	const CheckRules rules = {
		.expected = (const char *const *)expected,
		.exceptions = (const char *const *)options.exceptions,
		.machine_exceptions = (const char *const *)options.exceptions,
		.needs_code = expected != NULL,
		.needs_every_file = true,
		.needs_machine = options.arch != NULL,
	};
	g_autoptr(json_t) report = check_report(scan, &rules);
	return show(report, scan, options.json);
}
