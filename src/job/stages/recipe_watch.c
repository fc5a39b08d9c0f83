/* Notes in the record's `recipe_read` which of the recipe's files the build opened, and the folders that it
 * listed, as "folder/", so that a change in the others makes nothing stale. The field is left out where that
 * cannot be known. */
#include "job/stages/stages.h"

#include "base/usage_watch.h"
#include "job/folder.h"

#define EVENTS (IN_ACCESS | IN_OPEN | IN_MOVED_FROM | IN_DELETE_SELF | IN_MOVE_SELF)

/* `prefix` is a path within the recipe, such as "" or "keys/". */
static void watch_folder(UsageWatch *watch, const char *startdir, const char *prefix)
{
	g_autofree char *folder = g_build_filename(startdir, prefix, NULL);
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		g_autofree char *inner = g_strconcat(prefix, *name, "/", NULL);

		if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && g_file_test(path, G_FILE_TEST_IS_DIR))
			watch_folder(watch, startdir, inner);
	}
	usage_watch_add(watch, folder, prefix, EVENTS | IN_DONT_FOLLOW);
}

/* An earlier job's tree or a hook may carry what was read before the watch began. */
static bool was_read_earlier(const Job *job)
{
	files_each(hook, request_hooks(job->request))
		if (g_str_has_prefix(hook.name, "post-patch.d/"))
			return true;
	return request_resume(job->request);
}

bool stage_build(Job *job, GError **error)
{
	g_autofree char *startdir = job_work_path(job->id, "startdir");
	g_auto(UsageWatch) watch = usage_watch_new();

	if (!was_read_earlier(job))
		watch_folder(&watch, startdir, "");
	if (!build_with_twins(job, error))
		return false;
	usage_watch_take(&watch, EVENTS);
	g_auto(GStrv) paths = document_sorted_keys(watch.used);
	/* Where even the PKGBUILD went unseen, the file system tells nothing. */
	if (!watch.has_missed && json_object_get(watch.used, "PKGBUILD"))
		record_recipe_read_set(job->record, document_new_strings((const char *const *)paths));
	return true;
}
