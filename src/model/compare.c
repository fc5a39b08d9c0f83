#include "model/compare.h"

#include <string.h>

#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

void changes_add(json_t *changes, const char *kind, json_t *old, json_t *new)
{
	g_autoptr(json_t) both = json_copy(old);

	json_object_update(both, new);
	g_auto(GStrv) names = document_sorted_keys(both);
	for (char **name = names; *name; name++) {
		json_t *before = json_object_get(old, *name), *after = json_object_get(new, *name);
		if (!json_equal(before, after))
			json_array_append_new(changes, json_pack("{ss ss sO? sO?}", "kind", kind, "name",
								 *name, "old", before, "new", after));
	}
}

/* Each of these gives one kind of a record's facts, as an object of strings. */
typedef void Flattener(const json_t *record, json_t *facts);

static void add_value(json_t *facts, const char *name, const json_t *value)
{
	if (!value || json_is_null(value))
		return;
	g_autofree char *text = json_is_string(value) ? g_strdup(json_string_value(value))
						      : json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
	document_set_string(facts, name, text);
}

static void add_members(json_t *facts, const char *prefix, json_t *object)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		g_autofree char *name = g_strconcat(prefix, key, NULL);
		add_value(facts, name, value);
	}
}

static void add_tree(json_t *facts, const json_t *tree)
{
	document_each(entry, tree)
		add_value(facts, document_text(entry, "path"),
			  json_object_get(entry, document_string(entry, "link") ? "link" : "sha256"));
}

static void flatten_outcome(const json_t *record, json_t *facts)
{
	const json_t *diagnosis = record_diagnosis(record);

	add_value(facts, "status", json_object_get(record, "status"));
	add_value(facts, "stage", json_object_get(diagnosis, "stage"));
	add_value(facts, "cause", json_object_get(diagnosis, "cause"));
	add_value(facts, "error", json_object_get(diagnosis, "text"));
	add_value(facts, "GPU load", json_object_get(json_object_get(record_gpu(record), "load"), "status"));
	add_value(facts, "GPU test", json_object_get(record_gpu(record), "status"));
}

static void flatten_recipe(const json_t *record, json_t *facts)
{
	add_value(facts, "(pkgbase)", json_object_get(record, "name"));
	add_value(facts, "(version)", json_object_get(record_recipe(record), "version"));
	add_tree(facts, request_recipe(record_request(record)));
}

static void flatten_patch(const json_t *record, json_t *facts)
{
	add_tree(facts, request_port(record_request(record)));
	add_members(facts, "[port] ", request_port_settings(record_request(record)));
}

static void flatten_sources(const json_t *record, json_t *facts)
{
	document_each(source, record_sources(record))
		add_value(facts, document_text(source, "name"),
			  json_object_get(source, document_string(source, "commit") ? "commit" : "sha256"));
}

static void flatten_packages(const json_t *record, json_t *facts)
{
	document_each(package, record_installed(record)) {
		g_autofree char *text = g_strdup_printf("%s (%.12s)", document_text(package, "version"),
							document_text(package, "sha256"));
		document_set_string(facts, document_text(package, "name"), text);
	}
}

static void flatten_flags(const json_t *record, json_t *facts)
{
	add_members(facts, "", record_flags(record));
}

static void flatten_environment(const json_t *record, json_t *facts)
{
	add_members(facts, "", request_environment(record_request(record)));
	add_members(facts, "", record_environment(record));
}

static void flatten_options(const json_t *record, json_t *facts)
{
	add_members(facts, "", request_options(record_request(record)));
	add_value(facts, "network", json_object_get(record, "network"));
	add_value(facts, "resumed_from", json_object_get(record, "resumed_from"));
	json_object_del(facts, "copy");
}

static void flatten_profile(const json_t *record, json_t *facts)
{
	const json_t *profile = request_profile(record_request(record));
	const char *group;
	json_t *settings;

	add_value(facts, "(name)", json_object_get(profile, "name"));
	json_object_foreach(json_object_get(profile, "settings"), group, settings) {
		g_autofree char *prefix = g_strdup_printf("[%s] ", group);
		add_members(facts, prefix, settings);
	}
	document_each(repository, json_object_get(profile, "repositories"))
		add_value(facts, document_text(repository, "name"), json_object_get(repository, "servers"));
	add_tree(facts, json_object_get(profile, "files"));
}

static void flatten_hooks(const json_t *record, json_t *facts)
{
	add_tree(facts, request_hooks(record_request(record)));
}

static void flatten_host(const json_t *record, json_t *facts)
{
	add_members(facts, "", record_host(record));
	add_value(facts, "pkgferry", json_object_get(record, "pkgferry"));
	json_object_del(facts, "qemu");
}

static void flatten_qemu(const json_t *record, json_t *facts)
{
	add_members(facts, "qemu ", json_object_get(record_host(record), "qemu"));
}

static void flatten_results(const json_t *record, json_t *facts)
{
	document_each(artifact, record_artifacts(record))
		add_value(facts, document_text(artifact, "name"), json_object_get(artifact, "sha256"));
}

static const struct {
	const char *name;
	Flattener *flatten;
	bool is_input;
} kinds[] = {
	{ "outcome", flatten_outcome },
	{ "recipe", flatten_recipe, true },
	{ "patch", flatten_patch, true },
	{ "sources", flatten_sources, true },
	{ "packages", flatten_packages, true },
	{ "flags", flatten_flags, true },
	{ "environment", flatten_environment, true },
	{ "options", flatten_options, true },
	{ "profile", flatten_profile, true },
	{ "hooks", flatten_hooks, true },
	{ "host", flatten_host },
	{ "host", flatten_qemu },
	{ "results", flatten_results },
};

/* A package's digest tells only where its version does not. */
static void shorten_versions(json_t *change)
{
	g_autofree char *old =
		g_strndup(document_text(change, "old"), strcspn(document_text(change, "old"), " "));
	g_autofree char *new =
		g_strndup(document_text(change, "new"), strcspn(document_text(change, "new"), " "));

	if (g_str_equal(old, new))
		return;
	json_object_set_new(change, "old", document_new_string(*old ? old : NULL));
	json_object_set_new(change, "new", document_new_string(*new ? new : NULL));
}

json_t *compare_records(const json_t *old, const json_t *new)
{
	json_t *changes = json_array();

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		g_autoptr(json_t) before = json_object();
		g_autoptr(json_t) after = json_object();
		kinds[i].flatten(old, before);
		kinds[i].flatten(new, after);
		changes_add(changes, kinds[i].name, before, after);
	}
	document_each(change, changes)
		if (g_str_equal(document_text(change, "kind"), "packages"))
			shorten_versions(change);
	return changes;
}

/* The emulator runs the build's programs. A record from before it was noted says nothing of it. */
static bool is_other_qemu(const json_t *change)
{
	return g_str_equal(change_kind(change), "host") && g_str_has_prefix(change_name(change), "qemu ") &&
	       change_old(change);
}

json_t *compare_inputs_only(const json_t *changes)
{
	json_t *inputs = json_array();

	document_each(change, changes) {
		bool is_input = is_other_qemu(change);
		for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
			is_input |= kinds[i].is_input && g_str_equal(kinds[i].name, change_kind(change));
		if (is_input)
			json_array_append(inputs, change);
	}
	return inputs;
}
