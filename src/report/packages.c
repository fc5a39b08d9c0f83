#include "report/packages.h"

#include <string.h>

#include "model/record.h"
#include "recipe/dependency.h"
#include "report/regression.h"
#include "report/summaries.h"

enum {
	MOST_JOBS = 10,
	PLAN_SIZE_LIMIT = 64 * 1024 * 1024,
};

typedef struct {
	const char *name, *profile, *version;
	const json_t *record; /* of the newest job that got as far as to know the recipe */
	const Summary *newest, *last_good;
	json_t *jobs;
	json_t *plan;
	GPtrArray *needs;  /* of PackageRow, with repeats */
	GPtrArray *blocks; /* the lists of those obstacles that block it */
	size_t index;
} PackageRow;

static void package_free(void *data)
{
	PackageRow *package = data;

	json_decref(package->jobs);
	json_decref(package->plan);
	g_ptr_array_unref(package->needs);
	g_ptr_array_unref(package->blocks);
	g_free(package);
}

/* Tables are keyed by a name within a profile. */
static char *key_of(const char *profile, const char *name)
{
	return g_strconcat(profile, "\n", name, NULL);
}

static PackageRow *package_for(GHashTable *packages, const char *profile, const char *name)
{
	g_autofree char *key = key_of(profile, name);
	PackageRow *package = g_hash_table_lookup(packages, key);

	if (!package) {
		package = g_new(PackageRow, 1);
		*package = (PackageRow){ name, profile, .jobs = json_array(), .needs = g_ptr_array_new(),
					 .blocks = g_ptr_array_new() };
		g_hash_table_insert(packages, g_steal_pointer(&key), package);
	}
	return package;
}

static void add_job(GHashTable *packages, Summary *summary)
{
	PackageRow *package = package_for(packages, document_text(summary->shown, "profile"),
					  document_text(summary->shown, "name"));

	if (!package->record && record_recipe(summary->record))
		package->record = summary->record;
	if (!package->version)
		package->version = document_string(summary->shown, "version");
	if (!package->newest)
		package->newest = summary;
	if (!package->last_good && record_status(summary->shown) == STATUS_OK)
		package->last_good = summary;
	summary->is_newest = package->newest == summary;
	summary->is_listed = json_array_size(package->jobs) < MOST_JOBS;
	if (summary->is_listed)
		json_array_append(package->jobs, summary->shown);
}

static bool step_is_valid(const json_t *step, size_t step_count)
{
	document_each(index, json_object_get(step, "after"))
		if (!json_is_integer(index) || (uint64_t)json_integer_value(index) >= step_count)
			return false;
	return *document_text(step, "pkgbase");
}

json_t *packages_load_plan(const char *path, GError **error)
{
	g_autoptr(json_t) plan = document_load(path, PLAN_SIZE_LIMIT, error);
	const json_t *steps = json_object_get(plan, "steps");
	bool is_valid = json_is_array(steps);

	if (!plan)
		return NULL;
	document_each(step, steps)
		is_valid = is_valid && step_is_valid(step, json_array_size(steps));
	if (is_valid)
		return g_steal_pointer(&plan);
	error_set(error, ERROR_INPUT, "%s is not a plan\nWrite one with 'pkgferry plan --json'.", path);
	return NULL;
}

/* Of a recipe's two steps, the one that has yet to be built tells more. */
static PackageRow *add_entry(GHashTable *packages, const char *profile, const json_t *entry,
			     const char *state, const char *reason)
{
	PackageRow *package = package_for(packages, profile, document_text(entry, "pkgbase"));

	if (!package->version)
		package->version = document_string(entry, "version");
	if (package->plan && !g_str_equal(document_text(package->plan, "state"), "built"))
		return package;
	json_decref(package->plan);
	package->plan = json_pack("{ss ss* so}", "state", state, "version", document_string(entry, "version"),
				  "reason", summary_message(reason));
	return package;
}

/* Between rows that are there: a cycle may lead through a repository's package. */
static void add_need(GHashTable *packages, const char *profile, const char *user, const char *needed)
{
	g_autofree char *from = key_of(profile, user);
	g_autofree char *to = key_of(profile, needed);
	const PackageRow *package = g_hash_table_lookup(packages, from);

	if (package)
		g_ptr_array_add(package->needs, g_hash_table_lookup(packages, to));
}

static void add_obstacle(GHashTable *packages, const char *profile, const json_t *detail, json_t *obstacles)
{
	json_t *obstacle = summary_pick(detail, STRINGS("dependency", "offered"));
	json_t *blocks = document_array(obstacle, "blocks");
	g_auto(GStrv) users = document_strings(json_object_get(detail, "needed_by"));

	json_array_append_new(obstacles, obstacle);
	json_object_set_new(obstacle, "needed_by", document_new_strings((const char *const *)users));
	document_each(name, json_object_get(detail, "blocks"))
		if (json_string_length(name))
			g_ptr_array_add(package_for(packages, profile, json_string_value(name))->blocks,
					blocks);
	document_each(edge, json_object_get(detail, "edges")) {
		json_array_append_new(document_array(obstacle, "edges"),
				      summary_pick(edge, STRINGS("from", "to", "kind", "dependency")));
		add_need(packages, profile, document_text(edge, "from"), document_text(edge, "to"));
	}
}

static void add_plan(GHashTable *packages, const json_t *plan, const char *profile, json_t *obstacles)
{
	const json_t *steps = json_object_get(plan, "steps");

	document_each(step, steps) {
		PackageRow *package =
			add_entry(packages, profile, step, document_string(step, "state") ?: "waiting",
				  document_text(step, "reason"));
		document_each(index, json_object_get(step, "after")) {
			const json_t *earlier = json_array_get(steps, json_integer_value(index));
			g_ptr_array_add(package->needs,
					package_for(packages, profile, document_text(earlier, "pkgbase")));
		}
	}
	document_each(entry, json_object_get(plan, "held"))
		add_entry(packages, profile, entry, "held", "a repository has it");
	document_each(entry, json_object_get(plan, "blacklisted")) {
		g_autofree char *reason = g_strconcat("it is listed in ", document_text(entry, "list"), NULL);
		add_entry(packages, profile, entry, "blacklisted", reason);
	}
	for (const char *const *key = STRINGS("missing_details", "cycle_details"); *key; key++)
		document_each(detail, json_object_get(plan, *key))
			add_obstacle(packages, profile, detail, obstacles);
	const char *user;
	json_t *needs;
	json_object_foreach(json_object_get(plan, "needs"), user, needs)
		document_each(needed, needs)
			add_need(packages, profile, user, json_string_value(needed) ?: "");
}

/* A plan names an architecture, and holds for each profile of it that has a record. */
static void apply_plan(GHashTable *packages, const json_t *plan, const GPtrArray *summaries,
		       json_t *obstacles)
{
	g_autoptr(GHashTable) profiles = g_hash_table_new(g_str_hash, g_str_equal);
	const char *arch = document_text(plan, "arch");

	for (guint i = 0; i < summaries->len; i++) {
		const Summary *summary = summaries->pdata[i];
		const char *profile = document_text(summary->shown, "profile");
		if ((!*arch || g_str_equal(arch, summary->arch)) &&
		    g_hash_table_add(profiles, (char *)profile))
			add_plan(packages, plan, profile, obstacles);
	}
	if (g_hash_table_size(profiles) == 0)
		add_plan(packages, plan, arch, obstacles);
}

static bool is_built(const PackageRow *package)
{
	return record_status(json_array_get(package->jobs, 0)) == STATUS_OK;
}

/* Of several packages that offer a name, one that is built is what others would install. */
static void offer(GHashTable *providers, PackageRow *package, const char *provision)
{
	g_autofree char *name = dependency_name(provision);
	g_autofree char *key = key_of(package->profile, name);
	const PackageRow *other = g_hash_table_lookup(providers, key);

	if (!other || (is_built(package) && !is_built(other)))
		g_hash_table_replace(providers, g_steal_pointer(&key), package);
}

static GHashTable *index_providers(const GPtrArray *packages)
{
	GHashTable *providers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < packages->len; i++) {
		PackageRow *package = packages->pdata[i];
		g_auto(GStrv) names = document_strings(record_pkgnames(package->record));
		for (char **name = names; *name; name++)
			offer(providers, package, *name);
		if (!*names)
			offer(providers, package, package->name);
	}
	for (guint i = 0; i < packages->len; i++) {
		PackageRow *package = packages->pdata[i];
		g_auto(GStrv) provisions = document_strings(record_provides(package->record));
		for (char **provision = provisions; *provision; provision++)
			offer(providers, package, *provision);
	}
	return providers;
}

static void describe_needs(json_t *row, PackageRow *package, GHashTable *providers)
{
	g_auto(GStrv) depends = document_strings(record_depends(package->record));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_t *indexes = document_array(row, "needs"), *others = document_array(row, "others");

	for (char **dependency = depends; *dependency; dependency++) {
		g_autofree char *name = dependency_name(*dependency);
		g_autofree char *key = key_of(package->profile, name);
		PackageRow *provider = g_hash_table_lookup(providers, key);
		if (provider)
			g_ptr_array_add(package->needs, provider);
		else
			json_array_append_new(others, json_string(*dependency));
	}
	for (guint i = 0; i < package->needs->len; i++) {
		PackageRow *needed = package->needs->pdata[i];
		if (needed && needed != package && g_hash_table_add(seen, needed))
			json_array_append_new(indexes, json_integer(needed->index));
	}
}

static int by_name(const void *a, const void *b)
{
	const PackageRow *first = *(PackageRow *const *)a, *second = *(PackageRow *const *)b;
	int order = strcmp(first->name, second->name);

	return order ? order : strcmp(first->profile, second->profile);
}

static GPtrArray *in_order(GHashTable *table)
{
	GPtrArray *packages = g_ptr_array_new();
	GHashTableIter each;
	void *package;

	for (g_hash_table_iter_init(&each, table); g_hash_table_iter_next(&each, NULL, &package);)
		g_ptr_array_add(packages, package);
	g_ptr_array_sort(packages, by_name);
	for (guint i = 0; i < packages->len; i++)
		((PackageRow *)packages->pdata[i])->index = i;
	return packages;
}

static json_t *describe_row(PackageRow *package, GHashTable *providers)
{
	g_auto(GStrv) names = document_strings(record_pkgnames(package->record));
	json_t *row = json_pack("{ss ss ss* so sO sO*}", "name", package->name, "profile", package->profile,
				"version", package->version, "pkgnames",
				document_new_strings((const char *const *)names), "jobs", package->jobs,
				"plan", package->plan);

	describe_needs(row, package, providers);
	if (package->last_good && record_status(package->newest->shown) == STATUS_FAILED)
		json_object_set_new(row, "regression",
				    regression_describe(package->last_good, package->newest));
	return row;
}

void packages_describe(json_t *data, const GPtrArray *summaries, const json_t *plan)
{
	g_autoptr(GHashTable) table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, package_free);
	json_t *rows = document_array(data, "packages"), *obstacles = document_array(data, "obstacles");

	for (guint i = 0; i < summaries->len; i++)
		add_job(table, summaries->pdata[i]);
	if (plan)
		apply_plan(table, plan, summaries, obstacles);

	g_autoptr(GPtrArray) packages = in_order(table);
	g_autoptr(GHashTable) providers = index_providers(packages);
	for (guint i = 0; i < packages->len; i++) {
		PackageRow *package = packages->pdata[i];
		json_array_append_new(rows, describe_row(package, providers));
		for (guint k = 0; k < package->blocks->len; k++)
			json_array_append_new(package->blocks->pdata[k], json_integer(i));
	}
	document_each(recipe, json_object_get(plan, "unreadable"))
		json_array_append_new(document_array(data, "unreadable"),
				      json_pack("{so so}", "path",
						summary_message(document_text(recipe, "path")), "message",
						summary_message(document_text(recipe, "message"))));
}
