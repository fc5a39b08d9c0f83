#include "driver/replay/past_build.h"

#include <string.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"
#include "store/store.h"

enum {
	PATIENCE_SECONDS = 60
};

void past_build_free(PastBuild *past)
{
	g_clear_pointer(&past->connection, connection_free);
	g_clear_pointer(&past->host, host_free);
	g_ptr_array_unref(past->folders);
	note_clear(&past->note);
	json_decref(past->repositories);
	json_decref(past->record);
	g_free(past);
}

static bool check_sources(const json_t *record, GError **error)
{
	files_each(source, record_sources(record))
		if (!file_name_is_plain(source.name) || !(source.commit || digest_is_valid(source.sha256)))
			return error_set(error, ERROR_INPUT,
					 "the record is damaged: 'sources[]' is missing or wrong");
	return true;
}

static bool check_replayable(const json_t *record, GError **error)
{
	const json_t *request = record_request(record);

	if (!record_validate(record, error) || !request_validate(request, error) ||
	    !check_sources(record, error))
		return false;
	if (!record_is_finished(record))
		return error_set(error, ERROR_INPUT,
				 "the job has not finished\nFetch its record with 'pkgferry attach'.");
	if (request_action(request) != ACTION_BUILD || !json_array_size(request_recipe(request)))
		return error_set(error, ERROR_INPUT,
				 "the record is not of a recipe's build\nName the record of the job that "
				 "built the packages.");
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);
	return profile || error_recode(error, ERROR_INPUT);
}

PastBuild *past_build_new(json_t *record, const char *path, Reporter *reporter, GError **error)
{
	g_autoptr(PastBuild) past = g_new0(PastBuild, 1);

	past->record = record;
	past->folders = g_ptr_array_new_with_free_func(g_free);
	if (!check_replayable(record, error)) {
		g_prefix_error(error, "%s: ", path);
		return NULL;
	}
	const char *id = record_job(record);
	g_ptr_array_add(past->folders, g_path_get_dirname(path));
	past->note = note_load(id);
	if (!past->note.document)
		past->note = note_load_last(record_name(record));
	const char *const noted[] = { past->note.folders.output, past->note.folders.recipe,
				      past->note.folders.ports };
	for (size_t i = 0; i < G_N_ELEMENTS(noted); i++)
		if (noted[i])
			g_ptr_array_add(past->folders, g_strdup(noted[i]));
	for (const char *const *name = STRINGS("hooks", "rules"); *name; name++) {
		g_ptr_array_add(past->folders, paths_config(*name, NULL));
		g_ptr_array_add(past->folders, paths_data(*name));
	}
	if (past->note.job && job_id_host(past->note.job) &&
	    (past->host = submitted_host(past->note.job, NULL, NULL))) {
		past->connection = connection_new(past->host, reporter);
		connection_set_patience(past->connection, PATIENCE_SECONDS);
	}
	return g_steal_pointer(&past);
}

/* A folder of ports has the file one level down. */
static char *find_in_folders(const PastBuild *past, const File *file)
{
	const char *name = file->name;
	g_autofree char *in_port = g_build_filename(record_name(past->record), name, NULL);
	g_autofree char *bare = g_path_get_basename(name);
	g_autofree char *own = record_file_name(past->record, "");
	g_autofree char *aside = g_build_filename(own, bare, NULL);

	for (guint i = 0; i < past->folders->len; i++)
		for (const char *const *place = STRINGS(name, in_port, bare, aside); *place; place++) {
			g_autofree char *path = g_build_filename(past->folders->pdata[i], *place, NULL);
			if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || file_size(path) != file->size)
				continue;
			g_autofree char *sha256 = digest_of_file(path, NULL);
			if (g_strcmp0(sha256, file->sha256) == 0)
				return g_steal_pointer(&path);
		}
	return NULL;
}

bool past_build_find_here(const PastBuild *past, const json_t *document)
{
	File file = file_from_json(document);

	if (store_has(file.sha256))
		return true;
	g_autofree char *path = find_in_folders(past, &file);
	g_autofree char *sha256 = path ? store_add_file(path, NULL) : NULL;
	return g_strcmp0(sha256, file.sha256) == 0;
}

/* `job` is as for jobs_download(). */
static bool download(PastBuild *past, const char *job, const File *file)
{
	g_autoptr(GError) fault = NULL;

	if (past->connection && !connection_hello(past->connection, &fault)) {
		reporter_warn(connection_reporter(past->connection),
			      "the job's own host is out of reach: %.*s",
			      error_summary_length(fault->message), fault->message);
		g_clear_pointer(&past->connection, connection_free);
	}
	g_autofree char *incoming = past->connection ? store_incoming(NULL) : NULL;
	if (!incoming)
		return false;
	g_autofree char *path = g_strconcat(incoming, "/", file->sha256, ".fetched", NULL);
	return jobs_download(past->connection, job, file, path, &fault) &&
	       store_adopt(path, file->sha256, NULL);
}

bool past_build_fetch(PastBuild *past, const File *file)
{
	return download(past, NULL, file);
}

char *past_build_result(PastBuild *past, const File *file)
{
	char *path = find_in_folders(past, file);

	if (path)
		return path;
	if (store_has(file->sha256) || download(past, record_job(past->record), file))
		return store_path(file->sha256);
	return NULL;
}
