/* What sets a build that makes twins apart from any other. */
#include "job/stages/stages.h"

#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/priority.h"
#include "job/folder.h"
#include "repo/local_repo.h"
#include "root/packages.h"
#include "store/store.h"
#include "store/tree.h"
#include "twins/made.h"

#define SAMPLE_FILE "sample.pkg.tar"

static bool is_under_way(const char *id)
{
	g_autoptr(json_t) record = id ? job_folder_load(id, NULL) : NULL;

	return record && (record_status(record) == STATUS_QUEUED || job_folder_is_locked(id));
}

static bool await_need(Job *job, const char *key, GError **error)
{
	g_autoptr(json_t) first = made_load(key);

	if (!made_files(first) && made_job(first))
		reporter_step(job->reporter, "Waiting for job %s, which makes a dependency...",
			      made_job(first));
	while (!made_files(first) && is_under_way(made_job(first)))
		sleep(1);
	g_autoptr(json_t) entry = made_load(key);
	tree_overlay(request_install_open(record_request(job->record)), made_files(entry));
	return made_files(entry) ||
	       error_set(error, ERROR_FAILED,
			 "one of its dependencies was not made\n'pkgferry log %s' tells why.",
			 made_job(entry) ?: "JOB");
}

bool stage_twin_needs(Job *job, GError **error)
{
	g_auto(GStrv) keys = document_strings(request_making_needs(job->request));

	for (char **key = keys; *key; key++)
		if (!await_need(job, *key, error))
			return false;
	return true;
}

/* The target's package, in the store. */
static json_t *obtain_sample(const Job *job, const Profile *target, GError **error)
{
	RootSource source = { target, &job->identity, &job->features, .reporter = job->reporter };
	Package sample = package_from_json(request_making_sample(job->request));
	g_autoptr(json_t) none = json_array();
	g_autoptr(json_t) packages = digest_is_valid(sample.sha256)
					     ? json_pack("[O]", sample.document)
					     : root_list_with(&source, none, STRINGS(sample.name), error);

	if (!packages || !packages_fetch(&source, packages, false, error))
		return NULL;
	json_t *found = root_package(&(Root){ .installed = packages }, sample.name);
	if (!found)
		error_set(error, ERROR_FAILED,
			  "%s has no package named %s\nCorrect Sample in its " TWINS_TABLE_FILE ".",
			  target->name, sample.name);
	return json_incref(found);
}

void twin_sample_gather(const Job *job)
{
	g_autoptr(Profile) target = request_making_sample(job->request)
					    ? profile_from_document(request_twin_profile(job->request), NULL)
					    : NULL;

	if (target)
		json_decref(obtain_sample(job, target, NULL));
}

static bool add_sample(Job *job, GError **error)
{
	g_autoptr(Profile) target = profile_from_document(request_twin_profile(job->request), error);
	g_autoptr(json_t) sample = target ? obtain_sample(job, target, error) : NULL;
	Package package = package_from_json(sample);
	g_autoptr(json_t) tree = json_pack("[o]", file_entry_new(&(File){ .name = SAMPLE_FILE,
									  .sha256 = package.sha256,
									  .size = package.size }));
	g_autofree char *startdir = job_work_path(job->id, "startdir");

	if (sample)
		request_making_sample_set(record_request(job->record), json_incref(sample));
	return sample &&
	       tree_write(tree, startdir, job->identity.builder_uid, job->identity.builder_gid, error);
}

/* The last stage before the build, and so the last that holds locks on what other jobs share. */
bool stage_twin_start(Job *job, GError **error)
{
	if (request_making_sample(job->request) && !add_sample(job, error))
		return false;
	if (request_is_idle(job->request))
		priority_make_idle();
	return true;
}

static bool add_package(PackageSet *set, const char *name, const char *sha256, GError **error)
{
	g_autofree char *path = store_path(sha256);
	g_autoptr(RepoEntry) entry = repo_entry_read(path, name, sha256, false, error);

	if (entry)
		package_set_add(set, g_steal_pointer(&entry->package));
	return entry;
}

/* Its packages, which this puts into the store, and the made twins that it was built with. */
static PackageSet *gather_packages(const Job *job, GError **error)
{
	g_autoptr(PackageSet) set = package_set_new();
	g_autofree char *folder = job_folder_path(job->id, "files");

	files_each(artifact, record_artifacts(job->record)) {
		g_autofree char *path = g_build_filename(folder, artifact.name, NULL);
		g_autofree char *sha256 = store_add_file(path, error);
		if (!sha256 || !add_package(set, artifact.name, sha256, error))
			return NULL;
	}
	files_each(file, request_install(job->request))
		if (!add_package(set, file.name, file.sha256, error))
			return NULL;
	return g_steal_pointer(&set);
}

static bool keep_twin(const PackageSet *set, const char *name, const char *key, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(json_t) news = json_object();

	g_ptr_array_add(names, (char *)name);
	g_autoptr(GPtrArray) packages = package_set_closure(set, NULL, names);
	made_key_set(news, key);
	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];
		g_autoptr(json_t) file = json_pack("[o]", file_entry_new(&(File){ .name = package->filename,
										  .sha256 = package->sha256,
										  .size = package->size }));
		tree_overlay(made_files_open(news), file);
	}
	g_autoptr(json_t) entry = made_update(news, error);
	return entry;
}

bool stage_twin_keep(Job *job, GError **error)
{
	g_auto(GStrv) names = document_sorted_keys(request_making_keys(job->request));
	g_autoptr(PackageSet) set = *names ? gather_packages(job, error) : NULL;

	for (char **name = names; *name; name++)
		if (!set ||
		    !keep_twin(set, *name, document_text(request_making_keys(job->request), *name), error))
			return false;
	/* No driver is going to fetch them. */
	if (*names)
		job_folder_mark(job->id, JOB_FETCHED);
	return true;
}
