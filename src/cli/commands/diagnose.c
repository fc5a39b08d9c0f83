#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "diagnose/files.h"

int cmd_diagnose(char **argv, GError **error)
{
	g_autofree char *tree = NULL;
	g_autofree char *arch = NULL;
	gboolean json = FALSE;
	const Usage usage = { "LOG|-", "Explains a build log, or what a CMake cache holds for a porter." };
	const GOptionEntry entries[] = {
		TEXT_OPTION("tree", 0, tree, "Look in these sources for what the compiler missed", "DIR"),
		TEXT_OPTION("arch", 'a', arch, "The architecture that was built for, if the log does not say",
			    "ARCH"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	if (!operands)
		return ERROR_INPUT;
	if (tree && !g_file_test(tree, G_FILE_TEST_IS_DIR))
		return error_set(error, ERROR_INPUT,
				 "%s is not a folder\nGive --tree the build's src folder.", tree);
	if (!options_check_arch(arch, error))
		return ERROR_INPUT;
	g_autoptr(json_t) diagnosis = diagnose_file(*operands, tree, arch, error);
	if (!diagnosis)
		return ERROR_INPUT;
	if (json)
		print_json(diagnosis);
	else
		diagnosis_report(diagnosis);
	return 0;
}
