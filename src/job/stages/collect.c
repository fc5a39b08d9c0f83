/* The stages that keep what a build made: its packages, its CMake caches and its logs. */
#include "job/stages/stages.h"

#include "base/files.h"
#include "diagnose/build_tree.h"
#include "diagnose/cmake_cache.h"
#include "job/folder.h"
#include <string.h>
#include <sys/stat.h>

enum {
	PACKAGE_LIMIT = 2000,
	CACHE_LIMIT = 64,
	LOG_LIMIT = 4000,
};

/* pkgver() may have changed the names, so it lists the folder. */
bool stage_collect(Job *job, GError **error)
{
	g_autofree char *pkgdest = job_work_path(job->id, "pkgdest");
	g_auto(GStrv) names = folder_list(pkgdest);
	g_autoptr(json_t) artifacts = json_array();

	if (g_strv_length(names) > PACKAGE_LIMIT)
		return error_set(error, ERROR_FAILED, "the build left more than %d files in /pkgdest",
				 PACKAGE_LIMIT);
	for (char **name = names; *name; name++) {
		g_auto(Fd) fd = record_is_package_name(*name) ? file_open_beneath(pkgdest, *name, NULL) : -1;
		if (fd < 0) {
			reporter_warn(job->reporter, "/pkgdest/%s is not a package file, and is left behind",
				      *name);
			continue;
		}
		json_t *artifact = job_keep_file(job, fd, *name, error);
		if (!artifact)
			return false;
		json_array_append_new(artifacts, artifact);
	}
	record_artifacts_set(job->record, json_incref(artifacts));
	return json_array_size(artifacts) ||
	       error_set(error, ERROR_FAILED,
			 "makepkg made no package\nCheck the makepkg arguments, and that the recipe leaves "
			 "PKGDEST alone.");
}

/* The caches of CMake's own probes are below CMakeFiles. */
static void note_cache(const TreeFile *file, void *data)
{
	GPtrArray *paths = data;

	if (g_str_equal(file->name, "CMakeCache.txt") && !strstr(file->path, "/CMakeFiles/") &&
	    paths->len < CACHE_LIMIT)
		g_ptr_array_add(paths, g_strdup(file->path));
}

/* For `diff` to compare after the tree is gone. */
bool stage_caches(Job *job, GError **error)
{
	g_autofree char *tree = job_work_path(job->id, "build");
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	build_tree_walk(tree, note_cache, paths);
	for (guint i = 0; i < paths->len; i++) {
		g_auto(Fd) fd = file_open_beneath(tree, paths->pdata[i], NULL);
		g_autofree char *suffix =
			i ? g_strdup_printf(".%u.CMakeCache.txt", i + 1) : g_strdup(".CMakeCache.txt");
		g_autofree char *name = record_file_name(job->record, suffix);
		struct stat status;

		if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > CMAKE_CACHE_SIZE_LIMIT)
			continue;
		json_t *kept = job_keep_file(job, fd, name, error);
		if (!kept)
			return false;
		document_set_string(kept, "kind", "cmake-cache");
		document_set_string(kept, "path", paths->pdata[i]);
		json_array_append_new(record_attachments_open(job->record), kept);
	}
	return true;
}

/* Keeps the logs that makepkg's --log and namcap left in /logdest, whether or not the build succeeded. */
bool stage_logs(Job *job, GError **error)
{
	g_autofree char *logdest = job_work_path(job->id, "logdest");
	g_auto(GStrv) names = folder_list(logdest);

	for (int i = 0; names[i] && i < LOG_LIMIT; i++) {
		bool is_log = record_is_step_log_name(names[i]);
		g_auto(Fd) fd = is_log ? file_open_beneath(logdest, names[i], NULL) : -1;
		if (fd < 0)
			continue;
		json_t *kept = job_keep_file(job, fd, names[i], error);
		if (!kept)
			return false;
		json_array_append_new(record_step_logs_open(job->record), kept);
	}
	return true;
}
