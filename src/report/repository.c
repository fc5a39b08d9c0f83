#include "report/repository.h"

#include "repo/lag.h"
#include "report/summaries.h"

enum {
	SIZE_LIMIT = 256 * 1024 * 1024
};

static json_t *load(const char *path, const char *list, const char *command, GError **error)
{
	g_autoptr(json_t) document = document_load(path, SIZE_LIMIT, error);

	if (!document || json_is_array(json_object_get(document, list)))
		return g_steal_pointer(&document);
	error_set(error, ERROR_INPUT, "%s is damaged\nRun 'pkgferry %s' again.", path, command);
	return NULL;
}

static json_t *lag_of_package(const json_t *package)
{
	json_t *row = summary_pick(package, STRINGS("pkgbase", "state", "version", "upstream"));

	if (lag_entry_blocks(package) > 0)
		lag_entry_blocks_set(row, lag_entry_blocks(package));
	for (const char *const *key = STRINGS("fetch", "patch"); *key; key++)
		document_set_string(row, *key, document_string(json_object_get(package, *key), "status"));
	document_each(note, json_object_get(lag_entry_patch(package), "notes"))
		json_array_append_new(document_array(row, "notes"),
				      summary_message(json_string_value(note) ?: ""));
	return row;
}

json_t *repository_lag(const char *path, GError **error)
{
	g_autoptr(json_t) update = load(path, "packages", "update", error);

	if (!update)
		return NULL;
	json_t *lag = summary_pick(update, STRINGS("updated", "profile", "upstream"));
	json_t *rows = lag_packages_open(lag);
	document_each(package, lag_packages(update))
		if (document_string(package, "pkgbase") && document_string(package, "state"))
			json_array_append_new(rows, lag_of_package(package));
	return lag;
}

json_t *repository_problems(const char *path, GError **error)
{
	g_autoptr(json_t) check = load(path, "problems", "repo check", error);

	if (!check)
		return NULL;
	json_t *shown = summary_pick(check, STRINGS("checked", "repository"));
	for (const char *const *key = STRINGS("problems", "notes"); *key; key++) {
		json_t *rows = document_array(shown, *key);
		document_each(problem, json_object_get(check, *key))
			json_array_append_new(
				rows, summary_pick(problem,
						   STRINGS("package", "pkgbase", "kind", "name", "message")));
	}
	return shown;
}
