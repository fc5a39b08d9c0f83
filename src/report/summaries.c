#include "report/summaries.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/secrets.h"
#include "model/record.h"
#include "model/request.h"

enum {
	MOST_CHARACTERS = 1500,
	MOST_WARNINGS = 10,
};

typedef struct {
	GHashTable *jobs; /* the stem of a job's id to its summary */
	Reporter *reporter;
	int skipped;
} Search;

static json_t *short_text(const char *text)
{
	if (g_utf8_strlen(text, -1) <= MOST_CHARACTERS)
		return json_string(text);
	return json_sprintf("%.*s…", (int)(g_utf8_offset_to_pointer(text, MOST_CHARACTERS) - text), text);
}

/* Sets the first of the two texts that is not empty. */
static void set_text(json_t *summary, const char *key, const char *text, const char *otherwise)
{
	if (*text || *otherwise)
		json_object_set_new(summary, key, short_text(*text ? text : otherwise));
}

static void add_failure(json_t *summary, const json_t *record)
{
	const json_t *diagnosis = record_diagnosis(record);
	const json_t *fault = record_error(record);
	g_auto(GStrv) message = g_strsplit(document_text(fault, "message"), "\n", 2);
	const char *cause = document_text(diagnosis, "cause");
	const char *fallback = record_status(record) == STATUS_LOST ? "lost" : "unknown";

	set_text(summary, "cause", *cause ? cause : document_text(fault, "cause"), fallback);
	set_text(summary, "text", document_text(diagnosis, "text"), message[0] ? message[0] : "");
	set_text(summary, "hint", document_text(diagnosis, "hint"),
		 message[0] && message[1] ? message[1] : "");
	set_text(summary, "stage", document_text(diagnosis, "stage"), document_text(record, "stage"));
	document_set_integer(summary, "line", document_integer(diagnosis, "line"));
}

static void add_strings(json_t *set, const json_t *array)
{
	document_each(item, array)
		if (json_is_string(item))
			json_object_set_new(set, json_string_value(item), json_true());
}

/* Those of the packages' GPU code, or those that the compiler failed for. */
static void add_targets(json_t *summary, const json_t *record)
{
	g_autoptr(json_t) found = json_object();
	json_t *targets = document_array(summary, "targets");

	document_each(row, json_object_get(record_checks(record), "table"))
		add_strings(found, json_object_get(row, "targets"));
	if (json_object_size(found) == 0)
		add_strings(found, json_object_get(record_diagnosis(record), "gpu_targets"));
	for (void *each = json_object_iter(found); each; each = json_object_iter_next(found, each))
		json_array_append_new(targets, json_string(json_object_iter_key(each)));
}

static void add_lists(json_t *summary, const json_t *record)
{
	json_t *stages = document_array(summary, "stages");
	json_t *artifacts = document_array(summary, "artifacts");
	json_t *warnings = document_array(summary, "warnings");

	document_each(stage, record_stages(record)) {
		double seconds = json_number_value(json_object_get(stage, "seconds"));
		json_array_append_new(stages, json_pack("{ss sf}", "name", document_text(stage, "name"),
							"seconds", MAX(seconds, 0.0)));
	}
	document_each(file, record_artifacts(record))
		json_array_append_new(artifacts,
				      json_pack("{ss sI}", "name", document_text(file, "name"), "size",
						(json_int_t)document_integer(file, "size")));
	document_each(warning, json_object_get(record_diagnosis(record), "warnings"))
		if (json_array_size(warnings) < MOST_WARNINGS)
			json_array_append_new(warnings, short_text(document_text(warning, "text")));
}

/* Sorts as text: the last time that the record knows of, then the id. */
static char *job_order(const json_t *record)
{
	const char *time = record_finished(record);

	if (!time)
		time = record_started(record);
	if (!time)
		time = request_submitted(record_request(record));
	return g_strconcat(time, " ", record_job(record), NULL);
}

/* The records and logs of earlier releases have them. */
static void hide_secrets(json_t *summary, const json_t *record)
{
	g_autoptr(Secrets) known = secrets_new();
	json_t *urls = document_array(json_object_get(summary, "private"), "urls");

	document_each(source, record_sources(record))
		json_array_append(urls, json_object_get(source, "url"));
	secrets_learn_document(known, urls);
	for (const char *const *key = STRINGS("text", "hint"); *key; key++)
		if (json_object_get(summary, *key))
			json_object_set_new(summary, *key,
					    secrets_hide_document(known, json_object_get(summary, *key)));
}

static json_t *summarize(const json_t *record, const char *path)
{
	json_t *recipe = record_recipe(record);
	const json_t *profile = request_profile(record_request(record));
	const json_t *settings = json_object_get(json_object_get(profile, "settings"), "profile");
	const json_t *gpu = record_gpu(record);
	const char *host = job_id_host(record_job(record));
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *file = record_file_name(record, ".ferry.json");
	g_autofree char *order = job_order(record);
	json_t *summary = json_pack("{ss sb sI s{so ss sO sO*}}", "record", file, "stage0",
				    record_stage0(record), "memory", (json_int_t)record_peak_memory(record),
				    "private", "folder", json_string_nocheck(folder), "order", order, "log",
				    record_log(record), "recipe", recipe);

	set_text(json_object_get(summary, "private"), "arch", document_text(settings, "Arch"), "");
	for (const char *const *key = STRINGS("job", "status", "finished"); *key; key++)
		set_text(summary, *key, document_text(record, *key), "");
	set_text(summary, "name", document_text(recipe, "pkgbase"), record_name(record));
	set_text(summary, "version", document_text(recipe, "version"), "");
	set_text(summary, "profile", document_text(profile, "name"), "");
	set_text(summary, "host", host ? host : "", document_text(record_host(record), "name"));
	g_autofree char *test =
		g_strjoin(": ", document_text(gpu, "status"), document_string(gpu, "reason"), NULL);
	set_text(summary, "gpu", test, "");
	add_lists(summary, record);
	add_targets(summary, record);
	if (record_status(record) == STATUS_FAILED || record_status(record) == STATUS_LOST)
		add_failure(summary, record);
	hide_secrets(summary, record);
	return summary;
}

static const char *order_of(const json_t *summary)
{
	return document_text(json_object_get(summary, "private"), "order");
}

static bool has_log(const json_t *summary)
{
	const json_t *private = json_object_get(summary, "private");
	g_autofree char *log = g_build_filename(document_text(private, "folder"),
						document_text(json_object_get(private, "log"), "name"), NULL);

	return file_exists(log);
}

/* Of two records of one job: the finished one, then the one that has its log. */
static int completeness(const json_t *summary)
{
	return 2 * record_is_finished(summary) + has_log(summary);
}

static bool add_record(Search *search, const char *path, GError **error)
{
	g_autoptr(json_t) record = record_load(path, error);
	if (!record)
		return false;
	g_autoptr(json_t) summary = summarize(record, path);
	g_autofree char *stem = job_id_stem(record_job(record));
	const json_t *other = g_hash_table_lookup(search->jobs, stem);

	if (!other || completeness(summary) > completeness(other))
		g_hash_table_replace(search->jobs, g_steal_pointer(&stem), g_steal_pointer(&summary));
	return true;
}

static void search_folder(Search *search, const char *folder)
{
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		g_autoptr(GError) fault = NULL;
		if (**name == '.')
			continue;
		if (g_str_has_suffix(*name, ".ferry.json") && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
			if (add_record(search, path, &fault))
				continue;
			reporter_warn(search->reporter, "leaving out %s", fault->message);
			search->skipped++;
		} else if (g_file_test(path, G_FILE_TEST_IS_DIR) &&
			   !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
			search_folder(search, path);
		}
	}
}

static int newest_first(const void *a, const void *b)
{
	return strcmp(order_of(*(json_t *const *)b), order_of(*(json_t *const *)a));
}

static void release(void *summary)
{
	json_decref(summary);
}

GPtrArray *summaries_collect(const char *const *inputs, Reporter *reporter, int *skipped, GError **error)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release);
	Search search = { jobs, reporter };
	GHashTableIter each;
	void *summary;

	for (; *inputs; inputs++) {
		if (g_file_test(*inputs, G_FILE_TEST_IS_DIR))
			search_folder(&search, *inputs);
		else if (!add_record(&search, *inputs, error))
			return NULL;
	}
	GPtrArray *summaries = g_ptr_array_new_with_free_func(release);
	for (g_hash_table_iter_init(&each, jobs); g_hash_table_iter_next(&each, NULL, &summary);)
		g_ptr_array_add(summaries, json_incref(summary));
	g_ptr_array_sort(summaries, newest_first);
	*skipped = search.skipped;
	return summaries;
}
