#include "model/public_record.h"

#include <string.h>

#include "model/options.h"
#include "store/tree.h"

/* The source that an ignored file of the recipe only keeps a download of, or NULL. */
static json_t *download_of(const json_t *record, const json_t *ignored)
{
	const char *path = json_string_value(ignored) ?: "";

	files_each(source, g_str_has_prefix(path, "recipe/") ? record_sources(record) : NULL)
		if (g_str_equal(source.name, path + strlen("recipe/")) && source.url &&
		    !secrets_are_hidden(source.url) &&
		    g_regex_match_simple("^(https?|ftp)://", source.url, 0, 0))
			return source.document;
	return NULL;
}

/* A short value, as in V=1, is a switch. */
static bool sets_variable(const char *words)
{
	return words && g_regex_match_simple("(^|\\s)[A-Za-z_]\\w*=.{6}", words, 0, 0);
}

static bool has_secret_settings(const json_t *record)
{
	const json_t *request = record_request(record);
	g_auto(Options) options = options_resolve(request);
	g_autoptr(json_t) settings =
		json_pack("[o O? O? O?]", options_with(request_options(request), OPTION_INHERITED),
			  request_port_settings(request), request_environment(request), record_flags(record));
	g_autofree char *text = json_dumps(settings, JSON_COMPACT);

	for (char **argument = options.makepkg; *argument; argument++)
		if (sets_variable(*argument))
			return true;
	return sets_variable(request_makeflags(request)) || secrets_may_hold(text, strlen(text));
}

static bool has_secret_name(const json_t *tree)
{
	files_each(file, tree) {
		g_autofree char *shown = secrets_hide_in_name(file.name);
		if (!g_str_equal(shown, file.name))
			return true;
	}
	return false;
}

const char *record_private_reason(const json_t *record)
{
	const json_t *request = record_request(record);

	document_each(path, request_ignored(request))
		if (!download_of(record, path))
			return "it was given files that git ignores";
	if (json_array_size(request_given_binds(request)))
		return "it had folders of its host bound";
	if (has_secret_settings(record))
		return "its variables or settings may hold a secret";
	if (has_secret_name(request_recipe(request)) || has_secret_name(request_port(request)))
		return "the name of one of its files may hold a secret";
	return NULL;
}

static json_t *only(const json_t *object, const char *const *keys)
{
	json_t *kept = object ? json_object() : NULL;

	for (; *keys; keys++)
		json_object_set(kept, *keys, json_object_get(object, *keys));
	return kept;
}

static void keep_replayed_options(json_t *request)
{
	bool had_gpu_host = json_object_get(request_options(request), "gpu_host");

	request_options_set(request, options_with(request_options(request), OPTION_INHERITED));
	if (had_gpu_host)
		json_object_del(request_options(request), "require_gpu");
}

json_t *record_public_copy(const json_t *record)
{
	g_autoptr(Secrets) known = secrets_new();

	secrets_learn_document(known, record_sources(record));
	json_t *copy = record_without_secrets(record, known), *request = record_request(copy);
	request = json_deep_copy(request);
	record_request_set(copy, request);

	document_each(path, request_ignored(request)) {
		json_t *source = download_of(copy, path);
		if (source) {
			tree_remove(request_recipe(request), file_from_json(source).name);
			document_set_string(source, "origin", "download");
		}
	}
	request_ignored_set(request, json_array());
	keep_replayed_options(request);
	request_environment_set(request,
				only(request_environment(request),
				     STRINGS("SOURCE_DATE_EPOCH", "MAKEFLAGS", "NPROC", "PACKAGER")));
	record_environment_set(copy, only(record_environment(copy), STRINGS("BUILDTOOL", "BUILDTOOLVER")));
	request_repository_set(request, json_incref(record_local_repository(copy)));
	if (record_has_root(copy)) {
		request_repository_set(request, NULL);
		request_install_set(request, NULL);
	}
	request_sources_set(request, NULL);
	request_repositories_set(request, NULL);
	request_launcher_set(request, NULL);
	request_twin_profile_set(request, NULL);
	request_farm_set(request, NULL);
	record_upstream_set(copy, NULL);
	record_recipe_read_set(copy, NULL);
	return copy;
}

bool record_has_root(const json_t *record)
{
	document_each(stage, record_stages(record))
		if (g_str_equal(stage_time_name(stage), "root"))
			return g_strcmp0(record_stage(record), "root") != 0;
	return false;
}
