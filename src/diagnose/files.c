#include "diagnose/files.h"

#include "base/digest.h"
#include "diagnose/cmake_cache.h"
#include "diagnose/diagnose.h"
#include "model/compare.h"
#include "model/record.h"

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

static json_t *examine_log(LogReader *reader, const char *tree, const char *arch, GError **error)
{
	g_auto(GStrv) folders = rules_default_folders();
	g_autoptr(Rules) rules = rules_load((const char *const *)folders, error);

	if (!rules)
		return NULL;
	json_t *diagnosis = diagnose_log(rules, reader, &(KnownBuild){ .arch = arch }, false);
	if (tree) {
		diagnosis_search_tree(diagnosis, tree, NULL, arch);
		diagnosis_read_test_logs(diagnosis, tree);
	}
	return diagnosis;
}

json_t *diagnose_file(const char *path, const char *tree, const char *arch, GError **error)
{
	g_autoptr(LogReader) reader = log_reader_open(path, error);

	if (!reader)
		return NULL;
	return cmake_cache_recognise(log_reader_head(reader)->str) ? examine_cache(reader, error)
								   : examine_log(reader, tree, arch, error);
}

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
			g_regex_replace_literal(version, attachment_path(file), -1, 0, "*", 0, NULL);
		if (g_str_equal(file_from_json(file).kind, "cmake-cache"))
			json_object_set(caches, place, file);
	}
	return caches;
}

static CMakeCache *load_kept_cache(const char *record_path, const json_t *file, Reporter *reporter)
{
	g_autofree char *folder = g_path_get_dirname(record_path);
	g_autofree char *path = g_build_filename(folder, file_from_json(file).name, NULL);
	g_autofree char *sha256 = digest_of_file(path, NULL);
	CMakeCache *cache =
		sha256 && g_strcmp0(sha256, file_from_json(file).sha256) == 0 ? load_cache(path, NULL) : NULL;

	if (!cache)
		reporter_warn(reporter, "%s is missing or altered, so it is not compared", path);
	return cache;
}

static void add_cache_changes(char **paths, const json_t *old, const json_t *new, json_t *changes,
			      Reporter *reporter)
{
	g_autoptr(json_t) old_caches = list_caches(old);
	g_autoptr(json_t) new_caches = list_caches(new);
	const char *place;
	json_t *file;

	json_object_foreach(new_caches, place, file) {
		const json_t *earlier = json_object_get(old_caches, place);
		g_autoptr(CMakeCache) before = earlier ? load_kept_cache(paths[0], earlier, reporter) : NULL;
		g_autoptr(CMakeCache) after = before ? load_kept_cache(paths[1], file, reporter) : NULL;
		size_t first = json_array_size(changes);
		if (after)
			cmake_cache_compare(before, after, "cmake", changes);
		for (size_t i = first; i < json_array_size(changes); i++)
			document_set_string(json_array_get(changes, i), "file", attachment_path(file));
	}
}

static json_t *diff_records(char **paths, Reporter *reporter, GError **error)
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
		add_cache_changes(paths, old, new, changes, reporter);
	return changes;
}

json_t *diagnose_differences(char **paths, Reporter *reporter, GError **error)
{
	return is_record(paths[0]) || is_record(paths[1]) ? diff_records(paths, reporter, error)
							  : diff_caches(paths, error);
}
