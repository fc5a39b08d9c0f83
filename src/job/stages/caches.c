/* Keeps the build's CMake caches, so that `diff` can compare them after the tree is gone. */
#include "job/stages/stages.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "diagnose/build_tree.h"
#include "diagnose/cmake_cache.h"
#include "job/folder.h"
#include "model/record.h"

enum {
	CACHE_LIMIT = 64
};

/* The caches of CMake's own probes are below CMakeFiles. */
static void note_cache(const TreeFile *file, void *data)
{
	GPtrArray *paths = data;

	if (g_str_equal(file->name, "CMakeCache.txt") && !strstr(file->path, "/CMakeFiles/") &&
	    paths->len < CACHE_LIMIT)
		g_ptr_array_add(paths, g_strdup(file->path));
}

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
