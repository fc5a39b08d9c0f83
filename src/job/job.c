#include "job/job.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "job/folder.h"
#include "job/gc/gc.h"
#include "model/downloads.h"
#include "store/errands.h"
#include "store/store.h"

enum {
	/* For how long these wait while no driver is there. A build waits for good, since it has work to
	 * lose. */
	DESCRIBE_PATIENCE = 60 * 60,
	VISIT_PATIENCE = 20,
};

/* The answers stand in the record, so gc keeps their files. */
static void open_errands(const Job *job)
{
	g_autofree char *folder = job_folder_path(job->id, JOB_ERRANDS);
	bool is_visit = record_is_finished(job->record);

	errands_open(&(Errands){
		.folder = folder,
		.answers = request_answers_open(record_request(job->record)),
		.is_offline = job->options.offline && !is_visit,
		.gathers = request_gathers(job->request),
		.patience = is_visit					      ? VISIT_PATIENCE
			    : request_action(job->request) == ACTION_DESCRIBE ? DESCRIBE_PATIENCE
									      : 0,
		.reporter = job->reporter,
	});
}

Job *job_new(json_t *record, const Identity *identity, Reporter *reporter, GError **error)
{
	g_autoptr(Job) job = g_new0(Job, 1);

	job_folder_reveal(record);
	job->record = json_incref(record);
	job->id = record_job(record);
	job->request = record_request(record);
	job->pinned = json_incref(request_pinned_installed(job->request));
	job->options = options_resolve(job->request);
	job->identity = *identity;
	job->reporter = reporter;
	job->makepkg_arguments = g_ptr_array_new_with_free_func(g_free);

	/* A user's folders are of use to the build only if it is that user. It must never be root. */
	if (job->options.binds->len && geteuid() != 0) {
		job->identity.builder_uid = geteuid();
		job->identity.builder_gid = getegid();
	}
	job->profile = profile_from_document(request_profile(job->request), error);
	if (!job->profile)
		return NULL;
	job->profile->is_offline = job->options.offline;
	if (request_sends_errands(job->request))
		open_errands(job);
	/* Many recipes download as they build. */
	if (job->options.offline)
		job->options.network = NETWORK_OFF;
	return g_steal_pointer(&job);
}

void job_free(Job *job)
{
	g_clear_pointer(&job->scan, scan_free);
	g_clear_pointer(&job->copy, copy_free);
	g_clear_pointer(&job->twins, twins_free);
	g_clear_pointer(&job->root, root_free);
	g_clear_pointer(&job->base, root_free);
	g_clear_pointer(&job->srcinfo, srcinfo_free);
	g_clear_pointer(&job->profile, profile_free);
	g_ptr_array_unref(job->makepkg_arguments);
	options_clear(&job->options);
	json_decref(job->pinned);
	json_decref(job->record);
	g_free(job);
}

static void make_room(int64_t size, Reporter *reporter)
{
	gc_make_room(&(Room){ size }, reporter);
}

RootSource job_root_source(const Job *job)
{
	return (RootSource){ job->profile,
			     &job->identity,
			     &job->features,
			     record_local_repository(job->record),
			     .reporter = job->reporter,
			     .make_room = make_room };
}

char *job_make_work_folder(const Job *job, const char *name, GError **error)
{
	g_autofree char *path = job_work_path(job->id, name);

	if (!folder_remove(path, error) || !folder_make(path, error))
		return NULL;
	if (chown(path, job->identity.builder_uid, job->identity.builder_gid) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot give %s to the builder", path);
		return NULL;
	}
	return g_steal_pointer(&path);
}

json_t *job_keep_file(const Job *job, int fd, const char *name, GError **error)
{
	g_autofree char *folder = job_folder_path(job->id, "files");
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_auto(Fd) copy =
		folder_make(folder, error) ? file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644, error) : -1;

	if (copy < 0)
		return NULL;
	bool is_text = g_str_has_suffix(name, ".log") || g_str_has_suffix(name, ".txt");
	g_autoptr(Secrets) known = is_text ? job_folder_secrets(job->id) : NULL;
	if (!(is_text ? secrets_copy(known, fd, copy) : fd_copy(fd, copy, -1))) {
		error_set_errno(error, ERROR_HOST, "cannot write %s", path);
		unlink(path);
		return NULL;
	}
	g_autofree char *sha256 = digest_of_file(path, error);
	return sha256 ? json_pack("{ss ss sI}", "name", name, "sha256", sha256, "size",
				  (json_int_t)file_size(path))
		      : NULL;
}

json_t *job_packages(const Job *job)
{
	g_autofree char *folder = job_folder_path(job->id, "files");
	json_t *packages = json_object();

	files_each(artifact, record_artifacts(job->record)) {
		const char *name = artifact.name;
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (!g_str_has_suffix(name, ".sig"))
			json_object_set_new(packages, name, json_string_nocheck(path));
	}
	files_each(entry, request_packages(job->request)) {
		g_autofree char *path = entry.sha256 ? store_path(entry.sha256) : NULL;
		json_object_set_new(packages, entry.name, json_string_nocheck(path));
	}
	return packages;
}
