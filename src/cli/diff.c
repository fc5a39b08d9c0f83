#include "cli/changes_report.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/print.h"
#include "diagnose/log_reader.h"
#include "inspect/cmake_cache.h"

static CMakeCache *load_cache(const char *path, GError **error)
{
	g_autoptr(LogReader) reader = log_reader_open(path, error);

	if (!reader)
		return NULL;
	if (!cmake_cache_recognise(log_reader_head(reader)->str)) {
		error_set(error, ERROR_INPUT,
			  "%s is neither a record nor a CMake cache\nName two *.ferry.json or two "
			  "CMakeCache.txt files.",
			  path);
		return NULL;
	}
	g_autofree char *text = log_reader_rest(reader, CMAKE_CACHE_SIZE_LIMIT, error);
	return text ? cmake_cache_parse(text) : NULL;
}

int cmd_diff(G_GNUC_UNUSED int argc, char **argv, GError **error)
{
	gboolean json = false, exit_code = false;
	const Usage usage = { "OLD NEW", "Lists what changed between two records, or two CMake caches.", 2,
			      2 };
	const GOptionEntry entries[] = {
		{ "exit-code", 0, 0, G_OPTION_ARG_NONE, &exit_code, "Exit with status 1 if they differ",
		  NULL },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON document", NULL },
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(CMakeCache) old = paths ? load_cache(paths[0], error) : NULL;
	g_autoptr(CMakeCache) new = old ? load_cache(paths[1], error) : NULL;
	g_autoptr(json_t) changes = json_array();

	if (!new)
		return ERROR_INPUT;
	cmake_cache_compare(old, new, "cmake", changes);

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
