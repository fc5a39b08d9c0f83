#include "report/report.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "model/record.h"
#include "recipe/dependency.h"
#include "report/site.h"
#include "report/summaries.h"

enum {
	MOST_JOBS = 10,
	PLAN_SIZE_LIMIT = 64 * 1024 * 1024,
};

typedef struct {
	const char *name, *profile, *version;
	const json_t *record; /* of the newest job that got as far as to know the recipe */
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

static void add_job(GHashTable *packages, Summary *summary)
{
	PackageRow *package = package_for(packages, document_text(summary->shown, "profile"),
					  document_text(summary->shown, "name"));

	if (!package->record && record_recipe(summary->record))
		package->record = summary->record;
	if (!package->version)
		package->version = document_string(summary->shown, "version");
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

static json_t *load_plan(const char *path, GError **error)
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
		const Summary *summary = summaries->pdata[i];
		const char *profile = document_text(summary->shown, "profile");
		if ((!*arch || g_str_equal(arch, summary->arch)) &&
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

static json_t *needed_indexes(PackageRow *package, GHashTable *providers)
{
	g_auto(GStrv) depends = document_strings(record_depends(package->record));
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

/* One {name, profile, version, pkgnames[], needs[], jobs[]} for each pkgbase and profile, in the order of the
 * names. `needs` has indexes into the array. `plan` may be NULL; it adds the recipes that have no record. */
static json_t *list_packages(const GPtrArray *summaries, const json_t *plan)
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
		g_auto(GStrv) names = document_strings(record_pkgnames(package->record));
		json_array_append_new(list,
				      json_pack("{ss ss ss* so so sO}", "name", package->name, "profile",
						package->profile, "version", package->version, "pkgnames",
						document_new_strings((const char *const *)names), "needs",
						needed_indexes(package, providers), "jobs", package->jobs));
	}
	return list;
}

/* Gives the summary a `log` if the file lies beside the record. A link there could publish any file. */
static bool publish_log(const char *output, Summary *summary, GHashTable *logs, GError **error)
{
	File log = file_from_json(record_log(summary->record));
	g_auto(Fd) fd = file_open_beneath(summary->folder, log.name, NULL);
	g_autoptr(Secrets) known = secrets_new();
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return true;
	g_hash_table_add(logs, summary->stem);
	document_set_string(summary->shown, "log", summary->stem);
	secrets_learn_document(known, summary->urls);
	return site_has_log(output, summary->stem, status.st_ctime) ||
	       site_add_log(output, summary->stem, fd, known, log.sha256,
			    document_integer(summary->shown, "line"), error);
}

static bool publish_logs(const char *output, const GPtrArray *summaries, GHashTable *logs, Reporter *reporter,
			 GError **error)
{
	int absent = 0;

	for (guint i = 0; i < summaries->len; i++) {
		Summary *summary = summaries->pdata[i];

		if (!summary->is_listed)
			continue;
		if (!publish_log(output, summary, logs, error))
			return false;
		absent += record_is_finished(summary->shown) && !g_hash_table_contains(logs, summary->stem);
	}
	if (absent)
		reporter_warn(reporter, "%d of the records have no log beside them", absent);
	return true;
}

static void say_totals(const char *output, const json_t *packages, Reporter *reporter)
{
	g_autofree char *index = g_build_filename(output, "index.html", NULL);
	size_t built = 0, failed = 0;

	document_each(package, packages) {
		const json_t *job = json_array_get(json_object_get(package, "jobs"), 0);
		built += record_status(job) == STATUS_OK;
		failed += document_string(job, "cause") != NULL;
	}
	reporter_step(reporter, "Wrote %s", index);
	reporter_note(reporter, "%zu built and %zu failed, of %zu", built, failed, json_array_size(packages));
}

bool report_write(const ReportSettings *settings, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) plan = NULL;
	int skipped = 0;

	if (settings->plan && !(plan = load_plan(settings->plan, error)))
		return false;
	g_autoptr(GPtrArray) summaries = summaries_collect(settings->inputs, reporter, &skipped, error);
	if (!summaries)
		return false;
	g_autoptr(json_t) packages = list_packages(summaries, plan);
	if (json_array_size(packages) == 0)
		return error_set(error, ERROR_INPUT,
				 "found no record (*.ferry.json) to report on\n"
				 "Name the folders where builds left their results.");

	g_autoptr(GHashTable) logs = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *now = record_now();
	g_autoptr(json_t) data =
		json_pack("{so ss si sO}", "title",
			  document_new_string(settings->title ? settings->title : "Port status"), "generated",
			  now, "skipped", skipped, "packages", packages);
	if (!site_open(settings->output, error) ||
	    !publish_logs(settings->output, summaries, logs, reporter, error) ||
	    !site_close(settings->output, data, logs, error))
		return false;
	say_totals(settings->output, packages, reporter);
	return true;
}
