#include "job/gc/garbage.h"

#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/hold.h"
#include "base/lock.h"
#include "base/node.h"
#include "base/paths.h"
#include "job/ccache.h"
#include "job/folder.h"
#include "model/request.h"
#include "root/layer.h"
#include "twins/made.h"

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

/* `counted` is NULL, or has the inodes that are not to count again. */
static Usage walk(const char *path, GHashTable *counted)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	int64_t now = g_get_real_time() * 1000;
	Usage usage = { 0 };

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		const struct stat *status = entry->fts_statp;
		if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
			continue;
		bool is_folder = S_ISDIR(status->st_mode);
		gint64 inode = (gint64)status->st_ino;
		if (is_folder || status->st_nlink < 2 ||
		    (counted && g_hash_table_add(counted, g_memdup2(&inode, sizeof(inode)))))
			usage.size += status->st_blocks * BLOCK_SIZE;
		else if (!counted)
			usage.size += status->st_blocks * BLOCK_SIZE / status->st_nlink;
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
		return changed(item->path, LAYER_DESCRIPTION);
	case GARBAGE_MIRROR:
	case GARBAGE_COMPILER_CACHE:
	case GARBAGE_LEFTOVER:
		return changed(item->path, NULL);
	default:
		return walk(item->path, NULL).newest;
	}
}

void garbage_free(void *data)
{
	Garbage *item = data;

	g_free(item->path);
	g_free(item->lock);
	g_free(item);
}

typedef struct {
	GPtrArray *items;
	unsigned kinds;
	const char *place;
} Listing;

/* Takes `lock`. */
static void add(const Listing *listing, GarbageKind kind, const char *path, char *lock)
{
	if (!(listing->kinds & 1U << kind)) {
		g_free(lock);
		return;
	}
	Garbage *item = g_new(Garbage, 1);

	*item = (Garbage){ kind, g_strdup(path), lock, .place = listing->place };
	if (kind == GARBAGE_WORK) {
		Usage usage = walk(path, NULL);
		item->size = usage.size;
		item->worked_in = last_work(path, usage.written);
	}
	item->used = gc_last_use(item);
	g_ptr_array_add(listing->items, item);
}

static void add_each(const Listing *listing, GarbageKind kind, const char *folder)
{
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		add(listing, kind, path, NULL);
	}
}

static void add_layer(const Listing *listing, const char *name, const char *path)
{
	g_autofree char *key = g_strndup(name, strcspn(name, "."));

	add(listing, g_str_equal(key, name) ? GARBAGE_LAYER : GARBAGE_LEFTOVER, path, layer_lock_path(key));
}

/* `path` has one for each package. */
static void add_compiler_caches(const Listing *listing, const char *path)
{
	g_auto(GStrv) names = folder_list(path);

	for (char **name = names; *name; name++) {
		g_autofree char *folder = g_build_filename(path, *name, NULL);
		add(listing, GARBAGE_COMPILER_CACHE, folder, ccache_lock_path(listing->place, *name));
	}
}

/* A gc on another node has removed the tree's job, and could not reach the tree. */
static bool is_orphan(const Listing *listing, const char *stem)
{
	return node_scratch_is_apart() && g_str_equal(listing->place, node_scratch(NULL)) &&
	       job_id_is_valid(stem) && job_folder_is_gone(stem);
}

/* `area` is a folder of the place, and `name` is in it. */
static void add_cached(const Listing *listing, const char *area, const char *name)
{
	g_autofree char *path = g_build_filename(listing->place, area, name, NULL);
	g_autofree char *copy_lock = g_strconcat("copy-", name, NULL);

	if (g_str_equal(area, "copies"))
		add(listing, GARBAGE_LEFTOVER, path,
		    g_build_filename(listing->place, "locks", copy_lock, NULL));
	else if (g_str_has_suffix(name, ".lock"))
		return;
	else if (g_str_equal(area, "store"))
		add_each(listing, GARBAGE_STORED, path);
	/* Records name a made twin by this file's name, as they name a stored file. */
	else if (g_str_equal(area, MADE_TWINS_FOLDER))
		add(listing, GARBAGE_STORED, path, NULL);
	else if (g_str_equal(area, "layers"))
		add_layer(listing, name, path);
	else if (g_str_equal(area, "ccache"))
		add_compiler_caches(listing, path);
	else if (g_str_equal(area, "mirrors"))
		add(listing, GARBAGE_MIRROR, path, g_strconcat(path, ".lock", NULL));
	else if (g_str_equal(area, "work"))
		add(listing, is_orphan(listing, name) ? GARBAGE_LEFTOVER : GARBAGE_WORK, path, NULL);
	else if (g_str_equal(area, "incoming"))
		add(listing, g_str_has_prefix(name, "tmp.") ? GARBAGE_LEFTOVER : GARBAGE_INCOMING, path,
		    NULL);
	else if (g_str_equal(area, "verified") || g_str_equal(name, "receipts"))
		add_each(listing, GARBAGE_INDEX, path);
	else
		add(listing, GARBAGE_INDEX, path, NULL);
}

static void add_place(const Listing *listing)
{
	g_auto(GStrv) areas = folder_list(listing->place);

	for (char **area = areas; *area; area++) {
		g_autofree char *folder = g_build_filename(listing->place, *area, NULL);
		g_auto(GStrv) names = folder_list(folder);
		for (char **name = names; *name && !g_strv_contains(STRINGS("locks", "trash"), *area); name++)
			add_cached(listing, *area, *name);
	}
}

static int older_first(const void *a, const void *b)
{
	const Garbage *first = *(Garbage *const *)a, *second = *(Garbage *const *)b;

	return (first->used > second->used) - (first->used < second->used);
}

GStrv gc_places(void)
{
	g_autofree char *cache = paths_cache(NULL, NULL);

	return g_strdupv((char **)STRINGS(cache, node_scratch_is_apart() ? node_scratch(NULL) : NULL));
}

GPtrArray *gc_list(unsigned kinds)
{
	GPtrArray *items = g_ptr_array_new_with_free_func(garbage_free);
	g_auto(GStrv) places = gc_places();

	for (char **place = places; *place; place++)
		add_place(&(Listing){ items, kinds, g_intern_string(*place) });
	/* After the cache, so that no work folder is listed without its job. */
	g_auto(GStrv) stems = kinds & 1U << GARBAGE_JOB ? job_folder_list() : NULL;
	for (char **stem = stems; stem && *stem; stem++) {
		g_autofree char *path = job_folder_path(*stem, NULL);
		add(&(Listing){ items, kinds }, GARBAGE_JOB, path, NULL);
	}
	g_ptr_array_sort(items, older_first);
	return items;
}

Garbage *gc_untouched_tree(const char *stem)
{
	g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(garbage_free);
	g_autofree char *path = job_work_path(stem, NULL);

	if (!file_exists(path) || last_work(path, 0))
		return NULL;
	add(&(Listing){ items, 1U << GARBAGE_WORK, node_scratch(NULL) }, GARBAGE_WORK, path, NULL);
	if (!((Garbage *)items->pdata[0])->worked_in)
		return g_ptr_array_steal_index(items, 0);
	/* The mark spares the next walk. */
	job_folder_mark(stem, JOB_TREE_USED);
	return NULL;
}

/* A file that layers share is freed with the last of them to go, so it counts for the one that was used last.
 */
void gc_measure(GPtrArray *items)
{
	g_autoptr(GHashTable) inodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

	for (guint i = items->len; i-- > 0;) {
		Garbage *item = items->pdata[i];
		if (item->kind != GARBAGE_WORK)
			item->size = walk(item->path, item->kind == GARBAGE_LAYER ? inodes : NULL).size;
	}
}

int gc_lock(Reporter *reporter, GError **error)
{
	g_autofree char *path = paths_cache("locks", "gc", NULL);

	return lock_take(path, LOCK_EXCLUSIVE, "another gc", reporter, error);
}

/* Returns a descriptor that keeps the item's users away, or -1 if it has some. */
static int lock_item(const Garbage *item)
{
	if (item->lock)
		return lock_try(item->lock, LOCK_EXCLUSIVE, NULL);
	if (item->kind == GARBAGE_INDEX)
		return hold_exclude_all();
	/* A shell or a resumed build shares the lock of the job whose tree it uses. */
	g_autofree char *name = g_path_get_basename(item->path);
	g_autofree char *job_lock = job_id_is_valid(name) ? job_folder_path(name, "lock") : NULL;
	const char *path = job_lock && file_exists(job_lock) ? job_lock : item->path;
	g_auto(Fd) fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	/* NFS gives no exclusive lock to a reader. The holds have to do there. */
	return fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) ? g_steal_fd(&fd) : -1;
}

/* The jobs' folder may be on another file system, and a full one may have no room for a new name. */
static bool discard(const Garbage *item, const char *trash, GError **error)
{
	g_autofree char *first =
		item->kind == GARBAGE_JOB ? g_build_filename(item->path, "record.json", NULL) : NULL;

	if (rename(item->path, trash) == 0 || errno == ENOENT)
		return true;
	if (item->kind == GARBAGE_LAYER || item->kind == GARBAGE_MIRROR)
		return error_set_errno(error, ERROR_HOST, "cannot remove %s", item->path);
	return (!first || folder_remove(first, error)) && folder_remove(item->path, error);
}

/* It is first renamed under its lock, so nobody ever meets a part of it, or waits while it is deleted. */
bool gc_remove(const Garbage *item, bool dry_run, GError **error)
{
	g_autofree char *trash =
		item->place ? g_build_filename(item->place, "trash", NULL) : paths_cache("trash", NULL);
	g_auto(Fd) lock = lock_item(item);

	if (lock < 0 || gc_last_use(item) > item->used || (!dry_run && !discard(item, trash, error)))
		return false;
	fd_close(&lock);
	return dry_run || folder_remove(trash, error);
}

bool gc_empty_trash(GError **error)
{
	g_autofree char *in_cache = paths_cache("trash", NULL);
	g_autofree char *in_scratch = paths_scratch("trash", NULL);

	return folder_remove(in_cache, error) &&
	       (!node_scratch_is_apart() || folder_remove(in_scratch, error));
}

static void remove_lock_files_in(const char *place, const char *area)
{
	g_autofree char *folder = g_build_filename(place, area, NULL);
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, NULL);
		if (g_str_equal(area, "locks") ? !g_str_equal(*name, HOLDS_FILE)
					       : g_str_has_suffix(*name, ".lock"))
			lock_remove_if_free(path);
	}
}

void gc_remove_lock_files(void)
{
	g_auto(GStrv) places = gc_places();

	for (char **place = places; *place; place++)
		for (const char *const *area = STRINGS("locks", "mirrors", "keyrings", "stage0"); *area;
		     area++)
			remove_lock_files_in(*place, *area);
}
