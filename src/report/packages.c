#include "report/packages.h"

#include <string.h>

#include "model/record.h"
#include "recipe/dependency.h"

enum {
	MOST_JOBS = 10,
	PLAN_SIZE_LIMIT = 64 * 1024 * 1024,
};

typedef struct {
	const char *name, *profile, *version;
	const json_t *recipe; /* of the newest job that got as far as to know it */
	json_t *jobs;
	GPtrArray *needs; /* of PackageRow, with repeats */
	size_t index;
} PackageRow;

static void package_free(void *data)
{
	PackageRow *package = data;

	json_decref(package->jobs);
	g_ptr_array_unref(package->needs);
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
		*package = (PackageRow){ name, profile, .jobs = json_array(), .needs = g_ptr_array_new() };
		g_hash_table_insert(packages, g_steal_pointer(&key), package);
	}
	return package;
}

static void add_job(GHashTable *packages, json_t *summary)
{
	PackageRow *package =
		package_for(packages, document_text(summary, "profile"), document_text(summary, "name"));

	if (!package->recipe)
		package->recipe = json_object_get(json_object_get(summary, "private"), "recipe");
	if (!package->version)
		package->version = document_string(summary, "version");
	if (json_array_size(package->jobs) < MOST_JOBS)
		json_array_append(package->jobs, summary);
}

static bool step_is_valid(const json_t *step, size_t step_count)
{
	document_each(index, json_object_get(step, "after"))
		if (!json_is_integer(index) || (uint64_t)json_integer_value(index) >= step_count)
			return false;
	return *document_text(step, "pkgbase");
}

json_t *report_plan_load(const char *path, GError **error)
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

static void add_plan(GHashTable *packages, const json_t *plan, const char *profile)
{
	const json_t *steps = json_object_get(plan, "steps");

	document_each(step, steps) {
		PackageRow *package = package_for(packages, profile, document_text(step, "pkgbase"));
		if (!package->version)
			package->version = document_string(step, "version");
		document_each(index, json_object_get(step, "after")) {
			const json_t *earlier = json_array_get(steps, json_integer_value(index));
			g_ptr_array_add(package->needs,
					package_for(packages, profile, document_text(earlier, "pkgbase")));
		}
	}
}

/* A plan names an architecture, and holds for each profile of it that has a record. */
static void apply_plan(GHashTable *packages, const json_t *plan, const GPtrArray *summaries)
{
	g_autoptr(GHashTable) profiles = g_hash_table_new(g_str_hash, g_str_equal);
	const char *arch = document_text(plan, "arch");

	for (guint i = 0; i < summaries->len; i++) {
		const char *profile = document_text(summaries->pdata[i], "profile");
		const json_t *private = json_object_get(summaries->pdata[i], "private");
		if ((!*arch || g_str_equal(arch, document_text(private, "arch"))) &&
		    g_hash_table_add(profiles, (char *)profile))
			add_plan(packages, plan, profile);
	}
	if (g_hash_table_size(profiles) == 0)
		add_plan(packages, plan, arch);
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
		g_auto(GStrv) names = document_strings(json_object_get(package->recipe, "pkgnames"));
		for (char **name = names; *name; name++)
			offer(providers, package, *name);
		if (!*names)
			offer(providers, package, package->name);
	}
	for (guint i = 0; i < packages->len; i++) {
		PackageRow *package = packages->pdata[i];
		g_auto(GStrv) provisions = document_strings(json_object_get(package->recipe, "provides"));
		for (char **provision = provisions; *provision; provision++)
			offer(providers, package, *provision);
	}
	return providers;
}

static json_t *needed_indexes(PackageRow *package, GHashTable *providers)
{
	g_auto(GStrv) depends = document_strings(json_object_get(package->recipe, "depends"));
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_t *indexes = json_array();

	for (char **dependency = depends; *dependency; dependency++) {
		g_autofree char *name = dependency_name(*dependency);
		g_autofree char *key = key_of(package->profile, name);
		g_ptr_array_add(package->needs, g_hash_table_lookup(providers, key));
	}
	for (guint i = 0; i < package->needs->len; i++) {
		PackageRow *needed = package->needs->pdata[i];
		if (needed && needed != package && g_hash_table_add(seen, needed))
			json_array_append_new(indexes, json_integer(needed->index));
	}
	return indexes;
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

json_t *report_packages(const GPtrArray *summaries, const json_t *plan)
{
	g_autoptr(GHashTable) table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, package_free);
	json_t *list = json_array();

	for (guint i = 0; i < summaries->len; i++)
		add_job(table, summaries->pdata[i]);
	if (plan)
		apply_plan(table, plan, summaries);

	g_autoptr(GPtrArray) packages = in_order(table);
	g_autoptr(GHashTable) providers = index_providers(packages);
	for (guint i = 0; i < packages->len; i++) {
		PackageRow *package = packages->pdata[i];
		g_auto(GStrv) names = document_strings(json_object_get(package->recipe, "pkgnames"));
		json_array_append_new(list,
				      json_pack("{ss ss ss* so so sO}", "name", package->name, "profile",
						package->profile, "version", package->version, "pkgnames",
						document_new_strings((const char *const *)names), "needs",
						needed_indexes(package, providers), "jobs", package->jobs));
	}
	return list;
}
