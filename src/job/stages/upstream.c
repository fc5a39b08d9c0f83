/* Takes in the packages of the jobs that this one was queued behind. The driver may have left long ago, so
 * they come from those jobs' folders. */
#include "job/stages/stages.h"

#include <string.h>

#include "job/folder.h"
#include "model/downloads.h"
#include "repo/local_repo.h"
#include "store/store.h"

/* Both hold files of a tree by their digests, so that what several jobs hand on counts once. */
typedef struct {
	json_t *held;  /* by the driver's repository at the time */
	json_t *built; /* since, by jobs on this cluster; these win */
	const Job *job;
	json_t *foreseen; /* has the ids of the unfinished jobs that have stand-ins there */
} Inheritance;

static void add_files(json_t *files, const json_t *tree)
{
	files_each(file, tree)
		if (!g_str_equal(file.name, LOCAL_REPOSITORY_DATABASE))
			json_object_set(files, file.sha256 ?: "", file.document);
}

static bool add_artifact(Inheritance *inheritance, const char *id, File artifact, GError **error)
{
	const char *name = artifact.name, *sha256 = artifact.sha256;
	g_autofree char *folder = job_folder_path(id, "files");
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *found = store_has(sha256) ? g_strdup(sha256) : store_add_file(path, error);

	if (!found)
		return error_recode(error, ERROR_HOST);
	if (!g_str_equal(found, sha256))
		return error_set(error, ERROR_HOST,
				 "%s has changed since job %s made it\nBuild it again, with --rebuild.", path,
				 id);
	json_object_set_new(inheritance->built, sha256, json_pack("{ss ss}", "path", name, "sha256", sha256));
	return true;
}

static bool inherit_all(Inheritance *inheritance, const json_t *request, GError **error);

/* What a job that has not ended will hand on, as far as its request tells. */
static bool foresee(Inheritance *inheritance, json_t *record, GError **error)
{
	if (json_object_get(inheritance->foreseen, record_job(record)))
		return true;
	json_object_set_new(inheritance->foreseen, record_job(record), json_true());
	job_folder_reveal(record);

	const json_t *request = record_request(record);
	const char *text = request_described_srcinfo(request) ?: "";
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), error);
	if (!srcinfo || !inherit_all(inheritance, request, error))
		return false;
	g_autoptr(json_t) stand_ins = gather_stand_ins(srcinfo, inheritance->job->profile->arch);
	add_files(inheritance->built, stand_ins);
	return true;
}

static bool inherit(Inheritance *inheritance, const char *id, GError **error)
{
	g_autoptr(json_t) record = job_folder_load(id, error);

	if (!record)
		return error_recode(error, ERROR_HOST);
	if (request_gathers(inheritance->job->request) && !record_is_finished(record))
		return foresee(inheritance, record, error);
	if (record_status(record) != STATUS_OK)
		return error_set(error, ERROR_FAILED,
				 "it needs %s, which was not built\n'pkgferry log %s' tells why.",
				 record_name(record), id);
	add_files(inheritance->held, record_local_repository(record));
	add_files(inheritance->built,
		  record_received(record) ?: request_farm_received(record_request(record)));
	files_each(artifact, record_artifacts(record))
		if (!add_artifact(inheritance, id, artifact, error))
			return false;
	return true;
}

static bool inherit_all(Inheritance *inheritance, const json_t *request, GError **error)
{
	g_auto(GStrv) upstream = document_strings(request_farm_upstream(request));

	for (char **id = upstream; *id; id++) {
		if (!job_id_is_valid(*id))
			return error_set(error, ERROR_INPUT, "the request names a damaged job id");
		if (!inherit(inheritance, *id, error))
			return false;
	}
	add_files(inheritance->held, request_repository(request));
	return true;
}

static json_t *values_of(json_t *object)
{
	json_t *values = json_array();
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value)
		json_array_append(values, value);
	return values;
}

bool stage_upstream(Job *job, GError **error)
{
	g_autoptr(json_t) held = json_object(), built = json_object(), foreseen = json_object();

	if (!json_array_size(request_farm_upstream(job->request)))
		return true;
	if (!inherit_all(&(Inheritance){ held, built, job, foreseen }, job->request, error))
		return false;

	g_autoptr(json_t) files = values_of(held);
	record_received_set(job->record, values_of(built));
	json_array_extend(files, record_received(job->record));

	record_upstream_repository_set(job->record, local_repo_from_files(files, error));
	return record_upstream_repository(job->record);
}
