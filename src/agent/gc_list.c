/* What lies where on a host, when it was last used and how large it is. */
#include "agent/gc.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "job/folder.h"
#include "model/request.h"
#include "root/layer.h"

enum {
	BLOCK_SIZE = 512 /* of st_blocks */
};

static int64_t nanoseconds(struct timespec time)
{
	return CLAMP(time.tv_sec, 0, G_MAXUINT32) * INT64_C(1000000000) + time.tv_nsec;
}

static int64_t changed(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	struct stat status;

	return lstat(path, &status) == 0 ? nanoseconds(status.st_mtim) : 0;
}

typedef struct {
	int64_t size;	 /* a file with several names is shared out among them */
	int64_t newest;	 /* the last time that anything was read or written */
	int64_t written; /* the last time, not in the future, that a file was */
} Usage;

static Usage walk(const char *path)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	int64_t now = g_get_real_time() * 1000;
	Usage usage = { 0 };

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		const struct stat *status = entry->fts_statp;
		if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
			continue;
		bool is_folder = S_ISDIR(status->st_mode);
		usage.size += status->st_blocks * BLOCK_SIZE / (is_folder ? 1 : MAX(status->st_nlink, 1));
		usage.newest = MAX(usage.newest, nanoseconds(status->st_mtim));
		/* This very walk reads the folders. */
		if (is_folder)
			continue;
		usage.newest = MAX(usage.newest, nanoseconds(status->st_atim));
		if (nanoseconds(status->st_mtim) <= now)
			usage.written = MAX(usage.written, nanoseconds(status->st_mtim));
	}
	if (tree)
		fts_close(tree);
	return usage;
}

/* A file that was written after its job was sealed is a user's edit, whatever tool made it. */
static int64_t last_work(const char *tree, int64_t written)
{
	g_autofree char *stem = g_path_get_basename(tree);

	if (!job_id_is_valid(stem))
		return 0;
	g_autofree char *job = job_folder_path(stem, NULL);
	g_autofree char *record = job_folder_path(stem, "record.json");
	struct stat sealed;
	bool is_edit = stat(record, &sealed) == 0 && written > nanoseconds(sealed.st_ctim);
	return MAX(changed(job, JOB_TREE_USED), is_edit ? written : 0);
}

int64_t gc_last_use(const Garbage *item)
{
	g_autofree char *name = g_path_get_basename(item->path);
	g_autofree char *job =
		item->kind == GARBAGE_WORK && job_id_is_valid(name) ? job_folder_path(name, NULL) : NULL;

	switch (item->kind) {
	case GARBAGE_JOB:
		return MAX(changed(item->path, "record.json") ?: changed(item->path, NULL),
			   changed(item->path, JOB_TREE_USED));
	case GARBAGE_WORK:
		return MAX(MAX(changed(item->path, NULL), job ? changed(job, "record.json") : 0),
			   last_work(item->path, item->worked_in));
	case GARBAGE_LAYER:
		return changed(item->path, "layer.json");
	case GARBAGE_MIRROR:
	case GARBAGE_LEFTOVER:
		return changed(item->path, NULL);
	default:
		return walk(item->path).newest;
	}
}

static void garbage_free(void *data)
{
	Garbage *item = data;

	g_free(item->path);
	g_free(item->lock);
	g_free(item);
}

/* Takes `lock`. */
static void add(GPtrArray *items, GarbageKind kind, const char *path, char *lock)
{
	Garbage *item = g_new(Garbage, 1);
	Usage usage = walk(path);

	*item = (Garbage){ kind, g_strdup(path), lock, .size = usage.size };
	if (kind == GARBAGE_WORK)
		item->worked_in = last_work(path, usage.written);
	item->used = gc_last_use(item);
	g_ptr_array_add(items, item);
}

static void add_each(GPtrArray *items, GarbageKind kind, const char *folder)
{
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		add(items, kind, path, NULL);
	}
}

static void add_layer(GPtrArray *items, const char *name, const char *path)
{
	g_autofree char *key = g_strndup(name, strcspn(name, "."));

	add(items, g_str_equal(key, name) ? GARBAGE_LAYER : GARBAGE_LEFTOVER, path, layer_lock_path(key));
}

/* `area` is a folder of the cache, and `name` is in it. */
static void add_cached(GPtrArray *items, const char *area, const char *name)
{
	g_autofree char *path = paths_cache(area, name, NULL);
	g_autofree char *copy_lock = g_strconcat("copy-", name, NULL);

	if (g_str_equal(area, "copies"))
		add(items, GARBAGE_LEFTOVER, path, paths_cache("locks", copy_lock, NULL));
	else if (g_str_has_suffix(name, ".lock"))
		return;
	else if (g_str_equal(area, "store"))
		add_each(items, GARBAGE_STORED, path);
	else if (g_str_equal(area, "layers"))
		add_layer(items, name, path);
	else if (g_str_equal(area, "mirrors"))
		add(items, GARBAGE_MIRROR, path, g_strconcat(path, ".lock", NULL));
	else if (g_str_equal(area, "work"))
		add(items, GARBAGE_WORK, path, NULL);
	else if (g_str_equal(area, "incoming"))
		add(items, g_str_has_prefix(name, "tmp.") ? GARBAGE_LEFTOVER : GARBAGE_INCOMING, path, NULL);
	else if (g_str_equal(area, "verified") || g_str_equal(name, "receipts"))
		add_each(items, GARBAGE_INDEX, path);
	else
		add(items, GARBAGE_INDEX, path, NULL);
}

static int older_first(const void *a, const void *b)
{
	const Garbage *first = *(Garbage *const *)a, *second = *(Garbage *const *)b;

	return (first->used > second->used) - (first->used < second->used);
}

GPtrArray *gc_list(void)
{
	GPtrArray *items = g_ptr_array_new_with_free_func(garbage_free);
	g_autofree char *cache = paths_cache(NULL, NULL);
	g_auto(GStrv) areas = folder_list(cache);

	for (char **area = areas; *area; area++) {
		g_autofree char *folder = g_build_filename(cache, *area, NULL);
		g_auto(GStrv) names = folder_list(folder);
		for (char **name = names; *name && !g_strv_contains(STRINGS("locks", "trash"), *area); name++)
			add_cached(items, *area, *name);
	}
	/* After the cache, so that no work folder is listed without its job. */
	g_auto(GStrv) stems = job_folder_list();
	for (char **stem = stems; *stem; stem++) {
		g_autofree char *path = job_folder_path(*stem, NULL);
		add(items, GARBAGE_JOB, path, NULL);
	}
	g_ptr_array_sort(items, older_first);
	return items;
}
