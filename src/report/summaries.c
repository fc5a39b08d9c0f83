#include "report/summaries.h"

#include <string.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/secrets.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"

enum {
	MOST_CHARACTERS = 1500,
	MOST_WARNINGS = 10,
};

typedef struct {
	GHashTable *jobs; /* the stem of a job's id to its Summary */
	Reporter *reporter;
	Inputs *found;
} Search;

static json_t *short_text(const char *text)
{
	if (g_utf8_strlen(text, -1) <= MOST_CHARACTERS)
		return json_string(text);
	return json_sprintf("%.*s…", (int)(g_utf8_offset_to_pointer(text, MOST_CHARACTERS) - text), text);
}

json_t *summary_pick(const json_t *object, const char *const *keys)
{
	json_t *picked = json_object();

	for (; *keys; keys++) {
		const char *text = document_string(object, *keys);
		g_autofree char *shown = text ? secrets_hide(NULL, text) : NULL;
		if (shown)
			json_object_set_new(picked, *keys, short_text(shown));
	}
	return picked;
}

json_t *summary_message(const char *text)
{
	g_autofree char *shown = secrets_hide(NULL, text);

	if (!strchr(shown, '/'))
		return short_text(shown);
	g_autoptr(GRegex) folders =
		g_regex_new("(?<![^\\s'\"(])/(?:[^\\s/]+/)+(?=[^\\s/]+/[^\\s/])", 0, 0, NULL);
	g_autofree char *brief = g_regex_replace_literal(folders, shown, -1, 0, "…/", 0, NULL);
	return short_text(brief ?: "");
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
	g_auto(GStrv) message = g_strsplit(record_error_message(record), "\n", 2);
	const char *cause = document_text(diagnosis, "cause");
	const char *fallback = record_status(record) == STATUS_LOST ? "lost" : "unknown";

	set_text(summary, "cause", *cause ? cause : record_error_cause(record) ?: "", fallback);
	set_text(summary, "text", document_text(diagnosis, "text"), message[0] ? message[0] : "");
	set_text(summary, "hint", document_text(diagnosis, "hint"),
		 message[0] && message[1] ? message[1] : "");
	set_text(summary, "stage", document_text(diagnosis, "stage"), record_stage(record) ?: "");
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

	document_each(stage, record_stages(record))
		json_array_append_new(stages, json_pack("{ss sf}", "name", stage_time_name(stage), "seconds",
							MAX(stage_time_seconds(stage), 0.0)));
	files_each(file, record_artifacts(record))
		json_array_append_new(artifacts,
				      json_pack("{ss sI}", "name", file.name, "size", (json_int_t)file.size));
	document_each(warning, json_object_get(record_diagnosis(record), "warnings"))
		if (json_array_size(warnings) < MOST_WARNINGS)
			json_array_append_new(warnings, short_text(document_text(warning, "text")));
}

/* The records and logs of earlier releases have them. */
static void hide_secrets(json_t *summary, const json_t *urls)
{
	g_autoptr(Secrets) known = secrets_new();

	secrets_learn_document(known, urls);
	for (const char *const *key = STRINGS("text", "hint"); *key; key++)
		if (json_object_get(summary, *key))
			json_object_set_new(summary, *key,
					    secrets_hide_document(known, json_object_get(summary, *key)));
}

static json_t *cut_down(const json_t *record)
{
	const char *host = job_id_host(record_job(record));
	json_t *summary = json_pack("{sb sI}", "stage0", record_stage0(record), "memory",
				    (json_int_t)record_peak_memory(record));

	set_text(summary, "job", record_job(record), "");
	set_text(summary, "status", status_names[record_status(record)], "");
	set_text(summary, "finished", record_finished(record) ?: "", "");
	set_text(summary, "name", record_pkgbase(record), record_name(record));
	set_text(summary, "version", record_version(record), "");
	set_text(summary, "profile", request_profile_name(record_request(record)), "");
	set_text(summary, "host", host ? host : "", host_facts_name(record_host(record)));
	g_autofree char *test =
		g_strjoin(": ", record_gpu_status(record),
			  *record_gpu_reason(record) ? record_gpu_reason(record) : NULL, NULL);
	set_text(summary, "gpu", test, "");
	g_autofree char *load =
		g_strjoin(": ", record_gpu_load_status(record), record_gpu_load_reason(record), NULL);
	set_text(summary, "load", record_gpu_load_runs(record) ? load : "", "");
	add_lists(summary, record);
	add_targets(summary, record);
	if (record_status(record) == STATUS_FAILED || record_status(record) == STATUS_LOST)
		add_failure(summary, record);
	return summary;
}

static Summary *summary_new(const json_t *record, const char *path)
{
	const json_t *request = record_request(record);
	const char *time = record_finished(record) ?: record_started(record) ?: request_submitted(request);
	Summary *summary = g_new(Summary, 1);

	*summary = (Summary){
		.shown = cut_down(record),
		.record = json_object(),
		.urls = json_array(),
		.stem = job_id_stem(record_job(record)),
		.path = g_strdup(path),
		.folder = g_path_get_dirname(path),
		.arch = g_strdup(document_text(
			json_object_get(profile_settings(request_profile(request)), "profile"), "Arch")),
		.order = g_strconcat(time, " ", record_job(record), NULL),
	};
	record_log_set(summary->record, json_incref(record_log(record)));
	record_recipe_set(summary->record, json_incref(record_recipe(record)));
	record_artifacts_set(summary->record, json_incref(record_artifacts(record)));
	files_each(source, record_sources(record))
		json_array_append_new(summary->urls, json_string(source.url));
	hide_secrets(summary->shown, summary->urls);
	return summary;
}

static void summary_free(void *data)
{
	Summary *summary = data;

	json_decref(summary->shown);
	json_decref(summary->record);
	json_decref(summary->urls);
	g_free(summary->stem);
	g_free(summary->path);
	g_free(summary->folder);
	g_free(summary->arch);
	g_free(summary->order);
	g_free(summary);
}

/* Of two records of one job: the finished one, then the one that has its log. */
static int completeness(const Summary *summary)
{
	g_autofree char *log = g_build_filename(summary->folder, record_log_name(summary->record), NULL);

	return 2 * record_is_finished(summary->shown) + file_exists(log);
}

static bool add_record(Search *search, const char *path, GError **error)
{
	g_autoptr(json_t) record = record_load(path, error);
	if (!record)
		return false;
	Summary *summary = summary_new(record, path);
	const Summary *other = g_hash_table_lookup(search->jobs, summary->stem);

	if (!other || completeness(summary) > completeness(other))
		g_hash_table_replace(search->jobs, summary->stem, summary);
	else
		summary_free(summary);
	return true;
}

static int64_t time_of_change(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode)
		       ? status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000
		       : -1;
}

static void add_document(GHashTable *documents, const char *name, const char *path)
{
	if (time_of_change(path) > time_of_change(g_hash_table_lookup(documents, name)))
		g_hash_table_replace(documents, g_strdup(name), g_strdup(path));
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
			search->found->skipped++;
		} else if (g_str_has_prefix(*name, "pkgferry-") && g_str_has_suffix(*name, ".json")) {
			add_document(search->found->documents, *name, path);
		} else if (g_file_test(path, G_FILE_TEST_IS_DIR) &&
			   !g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
			search_folder(search, path);
		}
	}
}

static int newest_first(const void *a, const void *b)
{
	return strcmp((*(Summary *const *)b)->order, (*(Summary *const *)a)->order);
}

void inputs_clear(Inputs *found)
{
	g_clear_pointer(&found->summaries, g_ptr_array_unref);
	g_clear_pointer(&found->documents, g_hash_table_unref);
}

bool summaries_collect(Inputs *found, const char *const *paths, Reporter *reporter, GError **error)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, summary_free);
	Search search = { jobs, reporter, found };
	GHashTableIter each;
	void *summary;

	found->summaries = g_ptr_array_new_with_free_func(summary_free);
	found->documents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (; *paths; paths++) {
		if (g_file_test(*paths, G_FILE_TEST_IS_DIR))
			search_folder(&search, *paths);
		else if (!add_record(&search, *paths, error))
			return false;
	}
	for (g_hash_table_iter_init(&each, jobs); g_hash_table_iter_next(&each, NULL, &summary);)
		g_ptr_array_add(found->summaries, summary);
	g_hash_table_steal_all(jobs);
	g_ptr_array_sort(found->summaries, newest_first);
	return true;
}
