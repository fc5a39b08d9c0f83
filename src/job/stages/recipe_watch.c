/* Notes in the record's `recipe_read` which of the recipe's files the build opened, and the folders that it
 * listed, as "folder/", so that a change in the others makes nothing stale. The field is left out where that
 * cannot be known. */
#include "job/stages/stages.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "base/files.h"
#include "job/folder.h"

#define EVENTS                                                                                               \
	(IN_ACCESS | IN_OPEN | IN_MOVED_FROM | IN_DELETE_SELF | IN_MOVE_SELF | IN_DONT_FOLLOW | IN_ONLYDIR)

/* `prefixes` gets the path within the recipe, such as "" or "keys/", for each watch. */
static bool watch_folder(int events, const char *startdir, const char *prefix, GHashTable *prefixes)
{
	g_autofree char *folder = g_build_filename(startdir, prefix, NULL);
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		g_autofree char *inner = g_strconcat(prefix, *name, "/", NULL);

		if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && g_file_test(path, G_FILE_TEST_IS_DIR) &&
		    !watch_folder(events, startdir, inner, prefixes))
			return false;
	}

	int watch = inotify_add_watch(events, folder, EVENTS);
	g_hash_table_insert(prefixes, GINT_TO_POINTER(watch), g_strdup(prefix));
	return watch >= 0;
}

/* False if events were lost. */
static bool take_event(const struct inotify_event *event, GHashTable *prefixes, json_t *paths)
{
	const char *prefix = g_hash_table_lookup(prefixes, GINT_TO_POINTER(event->wd));
	bool is_folder = event->mask & IN_ISDIR;
	g_autofree char *path = NULL;

	if (!prefix || event->mask & (IN_DELETE_SELF | IN_MOVE_SELF))
		return false;
	if (!is_folder && event->len)
		path = g_strconcat(prefix, event->name, NULL);
	else if (event->mask & IN_ACCESS && !event->len)
		path = g_strdup(*prefix ? prefix : "./");
	if (path)
		json_object_set_new(paths, path, json_true());
	return true;
}

static json_t *list_read(int events, GHashTable *prefixes)
{
	g_autoptr(json_t) paths = json_object();
	_Alignas(struct inotify_event) char buffer[64 * 1024];

	for (ssize_t size; (size = read(events, buffer, sizeof(buffer))) > 0;)
		for (const char *next = buffer; next < buffer + size;) {
			const struct inotify_event *event = (const void *)next;

			if (!take_event(event, prefixes, paths))
				return NULL;
			next += sizeof(*event) + event->len;
		}

	g_auto(GStrv) sorted = document_sorted_keys(paths);
	/* Where even this went unseen, the file system tells nothing. */
	return g_strv_contains((const char *const *)sorted, "PKGBUILD")
		       ? document_new_strings((const char *const *)sorted)
		       : NULL;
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
	g_autoptr(GHashTable) prefixes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_auto(Fd) events = was_read_earlier(job) ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	bool is_watched = events >= 0 && watch_folder(events, startdir, "", prefixes);

	if (!build_with_twins(job, error))
		return false;
	if (is_watched)
		record_recipe_read_set(job->record, list_read(events, prefixes));
	return true;
}
