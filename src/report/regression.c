#include "report/regression.h"

#include <string.h>

#include "model/compare.h"
#include "model/record.h"

/* These are noted as a job goes on, so one that failed early would seem to have lost them all. */
static json_t *unknown_kinds(const json_t *old, const json_t *new)
{
	json_t *kinds = json_object();

	if (json_array_size(record_installed(old)) && !json_array_size(record_installed(new)))
		json_object_set_new(kinds, "packages", json_true());
	if (record_sources(old) && (!record_sources(new) || g_strcmp0(record_stage(new), "sources") == 0))
		json_object_set_new(kinds, "sources", json_true());
	if (record_environment(old) && !record_environment(new))
		json_object_set_new(kinds, "environment", json_true());
	if (record_flags(old) && !record_flags(new))
		json_object_set_new(kinds, "flags", json_true());
	return kinds;
}

static bool is_worth_showing(const json_t *change, const json_t *unknown)
{
	const char *kind = change_kind(change), *name = change_name(change);

	if (json_object_get(unknown, kind) && !(change_old(change) && change_new(change)))
		return false;
	if (g_str_equal(kind, "options") && g_str_equal(name, "network") &&
	    json_object_get(unknown, "environment"))
		return change_old(change) && change_new(change);
	return !g_strv_contains(STRINGS("outcome", "results"), kind) &&
	       !g_str_equal(name, "SOURCE_DATE_EPOCH");
}

/* What a user may have typed, such as a variable, a path or an address, stays off the site. */
static bool is_public(const json_t *change, const char *value)
{
	const char *kind = change_kind(change), *name = change_name(change);

	if (g_strv_contains(STRINGS("packages", "host"), kind))
		return true;
	if (g_str_equal(kind, "flags"))
		return !g_str_equal(name, "MAKEFLAGS") && !secrets_may_hold(value, strlen(value));
	if (g_str_equal(kind, "options"))
		return g_strv_contains(STRINGS("network", "twins", "gpu_targets"), name) ||
		       g_strv_contains(STRINGS("true", "false"), value);
	if (g_str_equal(kind, "sources"))
		return strlen(value) == 40; /* a commit of git's */
	return g_str_equal(kind, "recipe") && g_str_equal(name, "(version)");
}

static json_t *side(const json_t *change, const char *value)
{
	return !value ? NULL : is_public(change, value) ? document_new_string(value) : json_true();
}

json_t *regression_describe(const Summary *good, const Summary *failed)
{
	g_autoptr(json_t) old = record_load(good->path, NULL), new = record_load(failed->path, NULL);

	if (!old || !new)
		return NULL;
	g_autoptr(json_t) all = compare_records(old, new), unknown = unknown_kinds(old, new),
			  shown = json_array();
	g_auto(GStrv) kinds = document_sorted_keys(unknown);
	g_autoptr(Secrets) known = secrets_new();

	document_each(change, all) {
		g_autofree char *name = secrets_hide_in_name(change_name(change));
		if (is_worth_showing(change, unknown))
			json_array_append_new(shown, json_pack("{ss so so* so*}", "kind", change_kind(change),
							       "name", document_new_string(name), "old",
							       side(change, change_old(change)), "new",
							       side(change, change_new(change))));
	}
	secrets_learn_document(known, good->urls);
	secrets_learn_document(known, failed->urls);
	json_t *regression = summary_pick(good->shown, STRINGS("version", "finished"));
	json_object_set_new(regression, "changes", secrets_hide_document(known, shown));
	json_object_set_new(regression, "unknown", document_new_strings((const char *const *)kinds));
	return regression;
}
