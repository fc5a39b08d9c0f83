#include "cli/commands.h"

#include "base/machine.h"
#include "cli/view/diagnosis.h"
#include "cli/view/print.h"
#include "diagnose/cmake_cache.h"
#include "diagnose/diagnose.h"

typedef struct {
	char *tree, *arch;
	gboolean json;
} Options;

static void options_clear(Options *options)
{
	g_free(options->tree);
	g_free(options->arch);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static GStrv parse(char **argv, Options *options, GError **error)
{
	const Usage usage = { "LOG|-", "Explains a build log, or what a CMake cache holds for a porter.", 1,
			      1 };
	const GOptionEntry entries[] = {
		TEXT_OPTION("tree", 0, options->tree, "Look in these sources for what the compiler missed",
			    "DIR"),
		TEXT_OPTION("arch", 'a', options->arch,
			    "The architecture that was built for, if the log does not say", "ARCH"),
		JSON_OPTION(options->json),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	if (!operands)
		return NULL;
	if (options->tree && !g_file_test(options->tree, G_FILE_TEST_IS_DIR))
		error_set(error, ERROR_INPUT, "%s is not a folder\nGive --tree the build's src folder.",
			  options->tree);
	else if (options->arch && !machine_find(options->arch))
		error_set(error, ERROR_INPUT, "unknown architecture '%s'\nName it as 'uname -m' does.",
			  options->arch);
	else
		return g_steal_pointer(&operands);
	return NULL;
}

static json_t *examine_cache(LogReader *reader, GError **error)
{
	g_autofree char *text = log_reader_rest(reader, CMAKE_CACHE_SIZE_LIMIT, error);

	if (!text)
		return NULL;
	g_autoptr(CMakeCache) cache = cmake_cache_parse(text);
	json_t *diagnosis = diagnosis_new("ok");
	document_set_integer(diagnosis, "cache_entries", json_object_size(cache->values));
	cmake_cache_examine(cache, diagnosis);
	return diagnosis;
}

static json_t *examine_log(LogReader *reader, const Options *options, GError **error)
{
	g_auto(GStrv) folders = rules_default_folders();
	g_autoptr(Rules) rules = rules_load((const char *const *)folders, error);

	if (!rules)
		return NULL;
	json_t *diagnosis = diagnose_log(rules, reader, false);
	if (options->tree)
		diagnosis_search_tree(diagnosis, options->tree, NULL, options->arch);
	return diagnosis;
}

static void report(const json_t *diagnosis)
{
	if (json_object_get(diagnosis, "cache_entries"))
		print(stdout,
		      GREEN "==>" PLAIN BOLD " A CMake cache of %" G_GINT64_FORMAT " entries" PLAIN "\n",
		      document_integer(diagnosis, "cache_entries"));
	else if (g_str_equal(document_text(diagnosis, "status"), "ok"))
		print(stdout, GREEN "==>" PLAIN BOLD " The build succeeded" PLAIN "\n");
	else
		diagnosis_report_failure(stdout, diagnosis);
	diagnosis_report_warnings(stdout, diagnosis);
}

int cmd_diagnose(char **argv, GError **error)
{
	g_auto(Options) options = { 0 };
	g_auto(GStrv) operands = parse(argv, &options, error);
	g_autoptr(LogReader) reader = operands ? log_reader_open(operands[0], error) : NULL;

	if (!reader)
		return ERROR_INPUT;
	g_autoptr(json_t) diagnosis = cmake_cache_recognise(log_reader_head(reader)->str)
					      ? examine_cache(reader, error)
					      : examine_log(reader, &options, error);
	if (!diagnosis)
		return ERROR_INPUT;
	if (options.json)
		print_json(diagnosis);
	else
		report(diagnosis);
	return 0;
}
