#include "job/resume.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "job/folder.h"
#include "recipe/dependency.h"

#define FRESH_INSIDE SANDBOX_RUN "/fresh"
/* resume.sh writes the files that begin so. They lie in the tree, and go wherever it is copied. */
#define OWN_PREFIX "/build/.pkgferry-"
#define PREPARED_LIST OWN_PREFIX "prepared"
#define LIST_SIZE_LIMIT (1024 * 1024 * 1024)

typedef struct {
	GString *prepared; /* the paths that the fresh tree has, each ended by a NUL */
	json_t *changed, *dropped;
} Merge;

enum {
	NAMED_LIMIT = 10
};

const char *resume_source(const Job *job)
{
	const char *id = request_resume(job->request);

	return job_id_is_valid(id) ? id : NULL;
}

static bool is_installed(const json_t *packages, const char *dependency)
{
	packages_each(package, packages) {
		g_autofree char *provision = g_strdup_printf("%s=%s", package.name, package.version);
		if (dependency_is_met(dependency, provision))
			return true;
	}
	return false;
}

static bool check_same_recipe(const Job *job, const json_t *earlier, GError **error)
{
	const char *then = record_pkgbase(earlier);
	const char *now = record_pkgbase(job->record);

	return g_str_equal(then, now) ||
	       error_set(error, ERROR_INPUT,
			 "job %s built %s, and this recipe is %s\nName that job's recipe.",
			 resume_source(job), then, now);
}

json_t *resume_packages(const Job *job, const RootSource *source, json_t *pinned,
			const char *const *dependencies, GError **error)
{
	g_autoptr(json_t) earlier = job_folder_load(resume_source(job), error);
	g_auto(GStrv) known = document_strings(record_root_depends(earlier) ?: record_depends(earlier));
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!earlier || !check_same_recipe(job, earlier, error))
		return NULL;
	for (; *dependencies; dependencies++) {
		g_autofree char *name = dependency_name(*dependencies);
		if (g_strv_contains((const char *const *)known, *dependencies) ||
		    is_installed(pinned, *dependencies))
			continue;
		if (is_installed(pinned, name)) {
			error_set(error, ERROR_INPUT,
				  "the recipe now needs %s, and job %s was built with another version\nBuild "
				  "without --resume.",
				  *dependencies, resume_source(job));
			return NULL;
		}
		g_strv_builder_add(builder, *dependencies);
	}
	g_auto(GStrv) added = g_strv_builder_end(builder);
	if (!*added)
		return json_incref(pinned);
	/* The profile's package must not stand in for one of the user's own. */
	const json_t *request = record_request(earlier);
	if (!source->repository && (request_farm(request) || request_repository(request))) {
		error_set(error, ERROR_INPUT,
			  "the recipe now needs %s, and job %s was built against a local repository\nGive "
			  "--local-repo again, or build without --resume.",
			  *added, resume_source(job));
		return NULL;
	}
	return root_list_with(source, pinned, (const char *const *)added, error);
}

bool resume_check_tree(const Job *job, GError **error)
{
	if (!resume_source(job) || request_action(job->request) != ACTION_BUILD)
		return true;
	g_autoptr(json_t) earlier = job_folder_load(resume_source(job), error);
	g_auto(Fd) hold = earlier ? job_folder_hold_tree(earlier, error) : -1;
	return hold >= 0;
}

/* A copy, so that the earlier job can be resumed again, or looked into. */
bool resume_copy_tree(Job *job, GError **error)
{
	const char *id = resume_source(job);
	g_autoptr(json_t) earlier = job_folder_load(id, error);
	g_autofree char *kept = earlier ? job_kept_tree(earlier) : NULL;
	g_autofree char *own = job_work_path(job->id, "build");

	if (!earlier)
		return false;
	g_auto(Fd) hold = job_folder_hold_tree(earlier, error);
	if (hold < 0)
		return false;
	record_resumed_from_set(job->record, id);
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

static void note_path(json_t *list, const char *path)
{
	if (!strstr(path, "/.git/"))
		json_array_append_new(list, document_new_string(path));
}

static bool merge_entry(const char *fresh, const char *kept, Merge *merge, GError **error)
{
	struct stat status;

	if (g_str_has_prefix(kept, OWN_PREFIX))
		return true;
	if (lstat(fresh, &status) < 0)
		return error_set_errno(error, ERROR_HOST, "cannot read %s", fresh);
	g_string_append_len(merge->prepared, kept, (gssize)strlen(kept) + 1);
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
		if (is_same(fresh, &status, kept))
			return true;
		note_path(merge->changed, kept);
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
		if (!merge_entry(from, to, merge, error))
			return false;
	}
	return true;
}

static bool is_prepared(const char *kept)
{
	g_autofree char *fresh = g_strconcat(FRESH_INSIDE, kept + strlen("/build"), NULL);
	struct stat status;

	return lstat(fresh, &status) == 0;
}

static bool is_source(const char *path)
{
	return g_regex_match_simple("\\.(?:[ch](?:c|h|pp|xx)?|hip|cuh?|inc|inl|s|asm|f\\d*)$", path,
				    G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* make does not notice that a source which a wildcard found is gone, and would keep its code. So its object
 * goes too, and the prepared files beside it count as changed. */
static void outdate_neighbours(const char *source)
{
	g_autofree char *folder = g_path_get_dirname(source);
	g_autofree char *stem = g_strndup(source, strrchr(source, '.') - source);
	g_autofree char *object = g_strconcat(stem, ".o", NULL);
	g_auto(GStrv) names = folder_list(folder);

	unlink(object);
	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		if (is_source(path) && is_prepared(path))
			utimensat(AT_FDCWD, path, NULL, 0);
	}
}

/* Removes what was there as build() began, and is not in the fresh tree. If it never began, that is all. */
static bool drop_unprepared(Merge *merge, GError **error)
{
	size_t size = 0;
	g_autofree char *list = file_read(PREPARED_LIST, LIST_SIZE_LIMIT, &size, NULL);
	g_auto(GStrv) names = list && !size ? folder_list("/build") : NULL;
	struct stat status;

	for (char **name = names; name && *name; name++) {
		g_autofree char *path = g_build_filename("/build", *name, NULL);
		if (!folder_remove(path, error))
			return false;
	}
	for (const char *path = list; size && path < list + size; path += strlen(path) + 1) {
		if (!g_str_has_prefix(path, "/build/") || is_prepared(path) || lstat(path, &status) < 0)
			continue;
		if (!folder_remove(path, error))
			return false;
		note_path(merge->dropped, path);
		if (!S_ISDIR(status.st_mode) && is_source(path))
			outdate_neighbours(path);
	}
	return true;
}

static void report_paths(Reporter *reporter, const char *title, const json_t *paths)
{
	reporter_step(reporter, "%s: %zu", title, json_array_size(paths));
	for (size_t i = 0; i < MIN(json_array_size(paths), NAMED_LIMIT); i++)
		reporter_note(reporter, "%s", json_string_value(json_array_get(paths, i)));
}

/* As the builder, in the sandbox: a recipe has written both trees. */
static json_t *merge_inside(void *data G_GNUC_UNUSED, Reporter *reporter, GError **error)
{
	Merge merge = { g_string_new(NULL), json_array(), json_array() };

	if (!drop_unprepared(&merge, error) || !merge_entry(FRESH_INSIDE, "/build", &merge, error) ||
	    !file_write(PREPARED_LIST, merge.prepared->str, (gssize)merge.prepared->len, 0644, error))
		return NULL;
	report_paths(reporter, "Files that differ from the kept tree", merge.changed);
	if (json_array_size(merge.dropped))
		report_paths(reporter, "Files that are no longer prepared, and were removed", merge.dropped);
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
