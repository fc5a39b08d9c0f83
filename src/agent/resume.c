#include "agent/resume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/job_folder.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/request.h"
#include "root/folder_copy.h"

#define FRESH_INSIDE SANDBOX_RUN "/fresh"

enum {
	NAMED_LIMIT = 10
};

const char *resume_source(const Job *job)
{
	const char *id = document_string(job->request, "resume");

	return job_id_is_valid(id) ? id : NULL;
}

static bool check_same_needs(const Job *job, const json_t *earlier, GError **error)
{
	const json_t *then = json_object_get(earlier, "recipe");
	const json_t *now = json_object_get(job->record, "recipe");
	g_auto(GStrv) installed = document_strings(json_object_get(then, "depends"));

	if (!g_str_equal(document_text(then, "pkgbase"), document_text(now, "pkgbase")))
		return error_set(
			error, ERROR_INPUT, "job %s built %s, and this recipe is %s\nName that job's recipe.",
			resume_source(job), document_text(then, "pkgbase"), document_text(now, "pkgbase"));
	document_each(dependency, json_object_get(now, "depends"))
		if (!g_strv_contains((const char *const *)installed, json_string_value(dependency)))
			reporter_warn(job->reporter,
				      "%s is a new dependency, and a resumed build keeps the old root",
				      json_string_value(dependency));
	return true;
}

/* A copy, so that the earlier job can be resumed again, or looked into. */
bool resume_copy_tree(Job *job, GError **error)
{
	const char *id = resume_source(job);
	g_autoptr(json_t) earlier = job_folder_load(id, error);
	g_autofree char *kept = job_work_path(id, "build");
	g_autofree char *own = job_work_path(job->id, "build");

	if (!earlier || !check_same_needs(job, earlier, error))
		return false;
	g_auto(Fd) hold = job_folder_hold_tree(earlier, error);
	if (hold < 0)
		return false;
	document_set_string(job->record, "resumed_from", id);
	reporter_step(job->reporter, "Resuming in the build tree of job %s...", id);
	return folder_remove(own, error) && folder_copy(kept, own, error);
}

static bool is_same(const char *fresh, const struct stat *status, const char *kept)
{
	struct stat present;

	if (lstat(kept, &present) < 0 || present.st_mode != status->st_mode ||
	    present.st_size != status->st_size)
		return false;
	bool is_link = S_ISLNK(status->st_mode);
	g_autofree char *theirs = is_link ? g_file_read_link(fresh, NULL) : digest_of_file(fresh, NULL);
	g_autofree char *ours = is_link ? g_file_read_link(kept, NULL) : digest_of_file(kept, NULL);
	return g_strcmp0(theirs, ours) == 0;
}

static bool replace(const char *fresh, const struct stat *status, const char *kept, GError **error)
{
	g_autofree char *target = g_file_read_link(fresh, NULL);

	if (!folder_remove(kept, error))
		return false;
	if (!target)
		return file_copy(fresh, kept, 0600, error) && chmod(kept, status->st_mode & ALLPERMS) == 0;
	return symlink(target, kept) == 0 || error_set_errno(error, ERROR_HOST, "cannot make %s", kept);
}

static bool merge_entry(const char *fresh, const char *kept, json_t *changed, GError **error)
{
	struct stat status;

	if (lstat(fresh, &status) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot read %s", fresh);
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
		if (is_same(fresh, &status, kept))
			return true;
		if (!strstr(kept, "/.git/"))
			json_array_append_new(changed, document_new_string(kept));
		return replace(fresh, &status, kept, error);
	}
	if (!S_ISDIR(status.st_mode))
		return true;

	g_auto(GStrv) names = folder_list(fresh);
	/* This only removes a file or a link that stands in the folder's way. */
	unlink(kept);
	if (!folder_make(kept, error))
		return false;
	for (char **name = names; *name; name++) {
		g_autofree char *from = g_build_filename(fresh, *name, NULL);
		g_autofree char *to = g_build_filename(kept, *name, NULL);
		if (!merge_entry(from, to, changed, error))
			return false;
	}
	return true;
}

/* As the builder, in the sandbox: a recipe has written both trees. */
static json_t *merge_inside(void *data G_GNUC_UNUSED, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) changed = json_array();

	if (!merge_entry(FRESH_INSIDE, "/build", changed, error))
		return NULL;
	reporter_step(reporter, "Files that differ from the kept tree: %zu", json_array_size(changed));
	for (size_t i = 0; i < MIN(json_array_size(changed), NAMED_LIMIT); i++)
		reporter_note(reporter, "%s", json_string_value(json_array_get(changed, i)));
	return json_true();
}

bool resume_merge(Job *job, GError **error)
{
	g_autofree char *fresh = job_work_path(job->id, FRESH_FOLDER);
	g_autoptr(Sandbox) sandbox = job_sandbox(job, job->root, error);

	if (!sandbox)
		return false;
	sandbox_mount(sandbox, MOUNT_READ_ONLY, fresh, FRESH_INSIDE);
	g_autoptr(json_t) merged = sandbox_call(sandbox, merge_inside, NULL, job->reporter, error);
	return merged && folder_remove(fresh, error);
}
