#include "cli/commands.h"

#include "base/digest.h"
#include "cli/view/changes.h"
#include "cli/view/print.h"
#include "diagnose/cmake_cache.h"
#include "diagnose/log_reader.h"
#include "model/compare.h"
#include "model/record.h"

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

static json_t *diff_caches(char **paths, GError **error)
{
	g_autoptr(CMakeCache) old = load_cache(paths[0], error);
	g_autoptr(CMakeCache) new = old ? load_cache(paths[1], error) : NULL;
	json_t *changes = new ? json_array() : NULL;

	if (changes)
		cmake_cache_compare(old, new, "cmake", changes);
	return changes;
}

static bool is_record(const char *path)
{
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	g_autoptr(LogReader) reader = log_reader_open(path, NULL);
	return record_recognise(path, reader ? log_reader_head(reader)->str : "");
}

/* The caches that a job kept, by their place in its tree. A folder's name often holds the version, which
 * does not count. */
static json_t *list_caches(const json_t *record)
{
	g_autoptr(GRegex) version = g_regex_new("\\d+(?:\\.\\d+)+", 0, 0, NULL);
	json_t *caches = json_object();

	document_each(file, record_attachments(record)) {
		g_autofree char *place =
			g_regex_replace_literal(version, document_text(file, "path"), -1, 0, "*", 0, NULL);
		if (g_str_equal(document_text(file, "kind"), "cmake-cache"))
			json_object_set(caches, place, file);
	}
	return caches;
}

static CMakeCache *load_kept_cache(const char *record_path, const json_t *file)
{
	g_autofree char *folder = g_path_get_dirname(record_path);
	g_autofree char *path = g_build_filename(folder, document_text(file, "name"), NULL);
	g_autofree char *sha256 = digest_of_file(path, NULL);
	CMakeCache *cache =
		g_strcmp0(sha256, document_text(file, "sha256")) == 0 ? load_cache(path, NULL) : NULL;

	if (!cache)
		print(stderr,
		      YELLOW "==> WARNING:" PLAIN " %s is missing or altered, so it is not compared\n", path);
	return cache;
}

static void add_cache_changes(char **paths, const json_t *old, const json_t *new, json_t *changes)
{
	g_autoptr(json_t) old_caches = list_caches(old);
	g_autoptr(json_t) new_caches = list_caches(new);
	const char *place;
	json_t *file;

	json_object_foreach(new_caches, place, file) {
		const json_t *earlier = json_object_get(old_caches, place);
		g_autoptr(CMakeCache) before = earlier ? load_kept_cache(paths[0], earlier) : NULL;
		g_autoptr(CMakeCache) after = before ? load_kept_cache(paths[1], file) : NULL;
		size_t first = json_array_size(changes);
		if (after)
			cmake_cache_compare(before, after, "cmake", changes);
		for (size_t i = first; i < json_array_size(changes); i++)
			document_set_string(json_array_get(changes, i), "file", document_text(file, "path"));
	}
}

static json_t *diff_records(char **paths, GError **error)
{
	if (!is_record(paths[0]) || !is_record(paths[1])) {
		error_set(error, ERROR_INPUT,
			  "%s is not a record, or cannot be read\nName two *.ferry.json or two "
			  "CMakeCache.txt files.",
			  paths[is_record(paths[0])]);
		return NULL;
	}
	g_autoptr(json_t) old = record_load(paths[0], error);
	g_autoptr(json_t) new = old ? record_load(paths[1], error) : NULL;
	json_t *changes = new ? compare_records(old, new) : NULL;

	if (changes)
		add_cache_changes(paths, old, new, changes);
	return changes;
}

int cmd_diff(char **argv, GError **error)
{
	gboolean json = false, exit_code = false;
	const Usage usage = { "OLD NEW", "Lists what changed between two records, or two CMake caches.", 2,
			      2 };
	const GOptionEntry entries[] = {
		FLAG_OPTION("exit-code", 0, exit_code, "Exit with status 1 if they differ"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);

	if (!paths)
		return ERROR_INPUT;
	g_autoptr(json_t) changes = is_record(paths[0]) || is_record(paths[1]) ? diff_records(paths, error)
									       : diff_caches(paths, error);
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
