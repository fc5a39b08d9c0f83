/* Makes room unasked, so it takes only what can be had again, and the cheapest of that first. */
#include "job/gc/garbage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/hold.h"
#include "base/node.h"
#include "base/paths.h"
#include "job/folder.h"
#include "root/packages.h"
#include "store/download.h"
#include "store/store.h"

#define RESERVE_LIMIT (INT64_C(2) << 30)
#define UNNAMED_AGE (30 * G_TIME_SPAN_DAY)

enum {
	RESERVE_SHARE = 3,
	INODE_RESERVE_LIMIT = 100000,
	/* Until a job holds its roots, making all the room might cost just those. */
	EARLY_SHARE = 4,
	SMALL_FILE = 256 * 1024,
	DIGEST_DIGITS = 64,
	ASKING_US = 20 * G_USEC_PER_SEC,
	PAUSE_FACTOR = 10,
};

typedef struct {
	Room room;
	int64_t held_since;
	int64_t running_since; /* when the oldest job that runs began */
	GPtrArray *jobs;
	json_t *awaited; /* has the stems of jobs whose packages a queued job will take */
	gint64 asks_until;
	unsigned count;
} Clearing;

static bool is_short_of(const Room *room, int reserves, const char *path)
{
	int share = room->is_building ? 1 : EARLY_SHARE;
	struct statvfs disk;

	if (statvfs(path, &disk) < 0 || !disk.f_blocks)
		return false;
	int64_t reserve = MIN((int64_t)(disk.f_blocks * disk.f_frsize / RESERVE_SHARE), RESERVE_LIMIT);
	return (int64_t)(disk.f_bavail * disk.f_frsize) - reserves * reserve / share < room->size ||
	       disk.f_favail < MIN(disk.f_files / RESERVE_SHARE, INODE_RESERVE_LIMIT) / share;
}

static bool is_short(const Room *room, const char *path)
{
	return is_short_of(room, 1, path);
}

bool gc_lacks_room(const Room *room)
{
	g_auto(GStrv) places = gc_places();
	g_autofree char *jobs = paths_state("jobs", NULL);

	for (char **place = places; *place; place++)
		if (is_short(room, *place))
			return true;
	return is_short(room, jobs);
}

/* A lock tells exactly whether something is in use, where a hold may be as old as the longest job. */
static void remove_unused(Clearing *clearing, const GPtrArray *items, GarbageKind kind)
{
	for (guint i = 0; i < items->len; i++) {
		const Garbage *item = items->pdata[i];

		if (item->kind == kind && (item->lock || item->used < clearing->held_since) &&
		    is_short(&clearing->room, item->place))
			clearing->count += gc_remove(item, false, NULL);
	}
}

static void survey_unfinished(Clearing *clearing)
{
	for (guint i = 0; i < clearing->jobs->len; i++) {
		const JobSummary *job = clearing->jobs->pdata[i];
		g_autoptr(json_t) record =
			job_summary_is_finished(job) ? NULL : job_folder_load(job->job, NULL);
		g_autoptr(GDateTime) start = record && job_folder_is_locked(job->job)
						     ? g_date_time_new_from_iso8601(job->started, NULL)
						     : NULL;

		/* Files get their times from a clock that lags a little. */
		if (start)
			clearing->running_since =
				MIN(clearing->running_since,
				    (g_date_time_to_unix(start) - 1) * G_USEC_PER_SEC * 1000);
		document_each(id, request_farm_upstream(record_request(record))) {
			g_autofree char *stem = job_id_stem(json_string_value(id) ?: "");
			json_object_set_new(clearing->awaited, stem, json_true());
		}
	}
}

static bool has_mark(const char *id, const char *name)
{
	g_autofree char *path = job_folder_path(id, name);

	return file_exists(path);
}

static void drop_fetched_packages(Clearing *clearing)
{
	g_autofree char *jobs = paths_state("jobs", NULL);

	for (guint i = 0; i < clearing->jobs->len && is_short(&clearing->room, jobs); i++) {
		g_autofree char *stem = job_id_stem(((JobSummary *)clearing->jobs->pdata[i])->job);
		bool may_go = !has_mark(stem, JOB_DROPPED) && has_mark(stem, JOB_FETCHED) &&
			      !json_object_get(clearing->awaited, stem);
		g_autoptr(json_t) record = may_go ? job_folder_load(stem, NULL) : NULL;
		g_autofree char *folder = job_folder_path(stem, "files");

		if (!record || !job_folder_mark(stem, JOB_DROPPED))
			continue;
		files_each(artifact, record_artifacts(record)) {
			g_autofree char *path = g_build_filename(folder, artifact.name, NULL);
			clearing->count += folder_remove(path, NULL);
		}
	}
}

/* `claims` maps a stored file's digest to the newest job that names it, to false if some job has to keep it,
 * or to null. Parsing every record would take minutes. */
static bool note_claims(json_t *claims, const char *stem, bool has_to_keep)
{
	g_autofree char *text = job_folder_read(stem, "record.json");
	size_t size = text ? strlen(text) : 0;

	for (char *quote = text; quote && (quote = strchr(quote, '"')); quote++) {
		if (quote + DIGEST_DIGITS + 1 >= text + size || quote[DIGEST_DIGITS + 1] != '"')
			continue;
		g_autofree char *digest = g_strndup(quote + 1, DIGEST_DIGITS);
		const json_t *claim = json_object_get(claims, digest);
		if (claim && !json_is_false(claim))
			json_object_set_new(claims, digest, has_to_keep ? json_false() : json_string(stem));
	}
	return text || !has_mark(stem, "record.json");
}

/* A job that has not succeeded may still run, be resumed or be visited. NULL if a record cannot be read. */
static json_t *find_claims(const Clearing *clearing, const GPtrArray *files)
{
	g_autoptr(json_t) claims = json_object();
	g_autoptr(json_t) good = json_object();
	g_auto(GStrv) stems = job_folder_list();

	for (guint i = 0; i < files->len; i++) {
		const char *path = ((Garbage *)files->pdata[i])->path;
		if (file_size(path) >= SMALL_FILE)
			json_object_set_new(claims, strrchr(path, '/') + 1, json_null());
	}
	for (guint i = 0; i < clearing->jobs->len; i++) {
		const JobSummary *job = clearing->jobs->pdata[i];
		g_autofree char *stem = job_id_stem(job->job);
		json_object_set_new(good, stem, json_boolean(job->status == STATUS_OK));
	}
	for (char **stem = stems; *stem && json_object_size(claims); stem++)
		if (!note_claims(claims, *stem,
				 !document_flag(good, *stem) || json_object_get(clearing->awaited, *stem)))
			return NULL;
	return g_steal_pointer(&claims);
}

static bool has_file(const json_t *files, const char *digest)
{
	files_each(file, files)
		if (g_strcmp0(file.sha256, digest) == 0)
			return true;
	return false;
}

/* Where a replay would look for the file, but for mirrors, which soon move on. */
static GStrv lasting_urls(const json_t *record, const char *digest)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(record_request(record)), NULL);

	files_each(source, record_sources(record))
		if (g_strcmp0(source.sha256, digest) == 0 && g_str_equal(source.origin, "download"))
			return g_strdupv((char **)STRINGS(source.url));
	packages_each(package, profile ? record_installed(record) : NULL)
		if (g_str_equal(package.sha256, digest) && !packages_is_users_own(package.document))
			return packages_archive_urls(profile, package.file);
	return NULL;
}

static bool is_elsewhere(const Clearing *clearing, const char *stem, const Garbage *file)
{
	const char *digest = strrchr(file->path, '/') + 1;
	g_autoptr(json_t) record = job_folder_load(stem, NULL);
	const json_t *request = record_request(record);

	/* A driver on another machine sent these from its own store. */
	if (has_file(request_repository(request), digest) || has_file(request_packages(request), digest))
		return job_id_host(record_job(record)) && file->used < clearing->held_since;
	/* A job that has yet to start can download it again, so a driver's hold does not count. */
	g_auto(GStrv) urls = record && file->used < clearing->running_since &&
					     g_get_monotonic_time() < clearing->asks_until
				     ? lasting_urls(record, digest)
				     : NULL;
	for (char **url = urls; url && *url; url++)
		if (download_is_offered(*url, file_size(file->path)))
			return true;
	/* Counting this as a use lets the others be asked first next time. */
	if (urls && *urls)
		store_has_sealed(digest);
	return false;
}

/* It frees more than it must, or from then on the layers would have to go for each new one. */
static void remove_stored(Clearing *clearing)
{
	g_autoptr(GPtrArray) files = gc_list(1U << GARBAGE_STORED);
	g_autoptr(json_t) claims = find_claims(clearing, files);
	int64_t expiry = MIN(clearing->held_since, (g_get_real_time() - UNNAMED_AGE) * 1000);

	clearing->asks_until = clearing->room.may_ask_servers ? g_get_monotonic_time() + ASKING_US : 0;
	for (guint i = 0; i < files->len; i++) {
		const Garbage *file = files->pdata[i];
		const json_t *claim = json_object_get(claims, strrchr(file->path, '/') + 1);

		if (!claim || !is_short_of(&clearing->room, 2, file->place))
			continue;
		if (json_is_string(claim) ? is_elsewhere(clearing, json_string_value(claim), file)
					  : json_is_null(claim) && file->used < expiry)
			clearing->count += gc_remove(file, false, NULL);
	}
}

/* On a disk that others have filled, every job would otherwise search all records in vain. The time of a file
 * says when the pause ends. */
static void remove_stored_in_turn(Clearing *clearing)
{
	g_autofree char *cache = paths_cache(NULL, NULL);
	g_autofree char *pause =
		paths_cache("locks", clearing->room.may_ask_servers ? "pause-online" : "pause", NULL);
	gint64 start = g_get_real_time();
	struct stat status;

	if (!is_short(&clearing->room, cache) ||
	    (stat(pause, &status) == 0 && status.st_mtime > start / G_USEC_PER_SEC))
		return;
	remove_stored(clearing);
	struct timespec end = { (start + (g_get_real_time() - start) * PAUSE_FACTOR) / G_USEC_PER_SEC };
	if (is_short(&clearing->room, cache) && file_write(pause, "", 0, 0644, NULL))
		utimensat(AT_FDCWD, pause, (struct timespec[]){ end, end }, 0);
}

static char *package_of(const JobSummary *job)
{
	return g_strjoin(" ", job->name, job->profile, NULL);
}

/* A farm that fails on a package night after night keeps a tree each time, and its user wants the last. */
static void remove_superseded_trees(Clearing *clearing)
{
	g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < clearing->jobs->len; i++) {
		JobSummary *job = clearing->jobs->pdata[i];
		if (job->action == ACTION_BUILD &&
		    (job->status == STATUS_OK || g_str_equal(job->stage, "build")))
			g_hash_table_insert(latest, package_of(job), job);
	}
	for (guint i = 0; i < clearing->jobs->len && is_short(&clearing->room, node_scratch(NULL)); i++) {
		const JobSummary *job = clearing->jobs->pdata[i];
		g_autofree char *package = package_of(job);
		const JobSummary *last = g_hash_table_lookup(latest, package);
		g_autofree char *stem = job_id_stem(job->job);
		bool is_superseded = last && last != job && job_summary_is_finished(job) &&
				     job_summary_is_finished(last) &&
				     strcmp(job->finished, last->started) <= 0;
		g_autoptr(Garbage) tree = is_superseded ? gc_untouched_tree(stem) : NULL;

		clearing->count += tree && gc_remove(tree, false, NULL);
	}
}

void gc_make_room(const Room *room, Reporter *reporter)
{
	g_auto(Fd) lock = gc_lacks_room(room) ? gc_lock(reporter, NULL) : -1;

	if (lock < 0 || !gc_empty_trash(NULL))
		return;
	/* The holds come before the lists: a job that these miss was sent under one of them. */
	Clearing clearing = { *room, hold_oldest(), (g_get_real_time() - G_USEC_PER_SEC) * 1000 };
	g_autoptr(GPtrArray) items = gc_list(1U << GARBAGE_LEFTOVER | 1U << GARBAGE_LAYER |
					     1U << GARBAGE_INCOMING | 1U << GARBAGE_COMPILER_CACHE);
	G_GNUC_UNUSED g_autoptr(GPtrArray) jobs = clearing.jobs = job_index_list(job_folder_load, false);
	G_GNUC_UNUSED g_autoptr(json_t) awaited = clearing.awaited = json_object();

	survey_unfinished(&clearing);
	remove_unused(&clearing, items, GARBAGE_LEFTOVER);
	drop_fetched_packages(&clearing);
	remove_unused(&clearing, items, GARBAGE_LAYER);
	remove_unused(&clearing, items, GARBAGE_INCOMING);
	remove_stored_in_turn(&clearing);
	remove_unused(&clearing, items, GARBAGE_COMPILER_CACHE);
	remove_superseded_trees(&clearing);
	if (clearing.count)
		reporter_note(reporter, "Space was low; items removed, which can be had again: %u",
			      clearing.count);
}
