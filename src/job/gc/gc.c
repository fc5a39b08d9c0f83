/* Decides what the command gc removes. */
#include "job/gc/garbage.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/hold.h"
#include "base/node.h"
#include "job/folder.h"
#include "model/record.h"
#include "model/request.h"
#include "recipe/sources.h"
#include "root/mirror.h"
#include "wire/calls.h"

enum {
	LIST_LIMIT = 20000 /* keeps the report within one frame */
};

static const char *const kind_names[GARBAGE_KINDS] = {
	[GARBAGE_JOB] = "job",		 [GARBAGE_WORK] = "build-tree", [GARBAGE_LAYER] = "layer",
	[GARBAGE_STORED] = "file",	 [GARBAGE_MIRROR] = "mirror",	[GARBAGE_INCOMING] = "partial",
	[GARBAGE_LEFTOVER] = "leftover", [GARBAGE_INDEX] = "index",	[GARBAGE_COMPILER_CACHE] = "index",
};

typedef struct {
	Identity identity;
	RecordLoader *load;
	bool dry_run, drops_unfetched, is_for_scratch;
	int64_t held_since; /* what was used from then on may be in use */
	int64_t expiry;	    /* what was last used before then is old */
	int64_t max_size;
	int64_t size;	     /* of all that is left */
	GHashTable *kept;    /* the last components of what records need, and the stems of those records */
	GHashTable *running; /* the stems of jobs that have not ended */
	json_t *awaited;     /* has the stems of jobs whose packages nobody has fetched */
	json_t *fetched;     /* has the stems of unmarked jobs whose packages the driver has */
	json_t *removed, *totals, *held, *unfetched;
} Collector;

static void keep_repository(Collector *collector, const json_t *entry)
{
	g_autoptr(Source) source = source_parse(document_text(entry, "url"), NULL);
	g_autofree char *url = source && source->kind == SOURCE_VCS ? source_repository(source) : NULL;

	if (url)
		g_hash_table_add(collector->kept, mirror_name(source->protocol, url, &collector->identity));
}

/* Every digest, wherever in a record it stands, so that no new field has to be known here. */
static void keep_named(Collector *collector, json_t *value)
{
	const char *key;
	json_t *member;

	if (digest_is_valid(json_string_value(value)))
		g_hash_table_add(collector->kept, g_strdup(json_string_value(value)));
	if (json_object_get(value, "commit"))
		keep_repository(collector, value);
	document_each(element, value)
		keep_named(collector, element);
	json_object_foreach(value, key, member)
		keep_named(collector, member);
}

static bool is_unfetched(const char *stem, const json_t *record)
{
	g_autofree char *mark = job_folder_path(stem, JOB_FETCHED);

	return json_array_size(record_artifacts(record)) > 0 && !file_exists(mark);
}

json_t *gc_unfetched(RecordLoader *load)
{
	g_auto(GStrv) stems = job_folder_list();
	json_t *jobs = json_array();

	for (char **stem = stems; *stem && json_array_size(jobs) < LIST_LIMIT; stem++) {
		g_autofree char *mark = job_folder_path(*stem, JOB_FETCHED);
		g_autoptr(json_t) record = file_exists(mark) ? NULL : load(*stem, NULL);
		if (record && record_is_finished(record) && is_unfetched(*stem, record))
			json_array_append_new(jobs, json_pack("{ss ss}", "job", record_job(record), "name",
							      record_name(record)));
	}
	return jobs;
}

static void consider_job(Collector *collector, Garbage *job)
{
	g_autofree char *stem = g_path_get_basename(job->path);
	g_autofree char *path = job_folder_path(stem, "record.json");
	g_autoptr(json_t) record = collector->load(stem, NULL);
	bool is_running = record ? !record_is_finished(record) : job_folder_is_locked(stem);

	/* One of a newer format still names what it needs. */
	if (!record)
		record = document_load(path, RECORD_SIZE_LIMIT, NULL);
	if (is_running)
		g_hash_table_add(collector->running, g_strdup(stem));
	job->used = gc_last_use(job);
	bool stays =
		is_running || job->used >= collector->expiry || g_hash_table_contains(collector->kept, stem);
	if (!is_running && !collector->drops_unfetched && !json_object_get(collector->fetched, stem) &&
	    is_unfetched(stem, record)) {
		json_object_set_new(collector->awaited, stem, json_true());
		if (!stays && json_array_size(collector->unfetched) < LIST_LIMIT)
			json_array_append(collector->unfetched, json_object_get(record, "job"));
		stays = true;
	}
	if (stays) {
		keep_named(collector, record);
		g_hash_table_add(collector->kept, g_steal_pointer(&stem));
	}
}

static bool is_worked_in(const Collector *collector, const Garbage *item)
{
	return item->worked_in > 0 && item->worked_in >= collector->expiry;
}

/* Why no size limit can remove the item, or NULL. */
static const char *reason_to_hold(const Collector *collector, const Garbage *item)
{
	g_autofree char *name = g_path_get_basename(item->path);
	bool is_kept = g_hash_table_contains(collector->kept, name);

	if (item->kind == GARBAGE_JOB && is_kept)
		return json_object_get(collector->awaited, name) ? "unfetched" : "jobs";
	if (is_worked_in(collector, item))
		return "worked-in";
	if ((item->kind == GARBAGE_STORED || item->kind == GARBAGE_MIRROR) && is_kept)
		return "needed";
	if (item->used >= collector->held_since ||
	    (item->kind == GARBAGE_WORK && g_hash_table_contains(collector->running, name)))
		return "in-use";
	return NULL;
}

static bool concerns(const Collector *collector, const Garbage *item)
{
	return !collector->is_for_scratch ||
	       (node_scratch_is_apart() && g_strcmp0(item->place, node_scratch(NULL)) == 0);
}

static bool is_due(const Collector *collector, const Garbage *item)
{
	return concerns(collector, item) && !reason_to_hold(collector, item) &&
	       (item->kind == GARBAGE_LEFTOVER || item->used < collector->expiry ||
		collector->size > collector->max_size);
}

static void add_to_total(json_t *totals, const char *key, const Garbage *item)
{
	json_t *total = document_object(totals, key);

	document_set_integer(total, "count", document_integer(total, "count") + 1);
	document_set_integer(total, "size", document_integer(total, "size") + item->size);
}

static void count(Collector *collector, const Garbage *item)
{
	collector->size -= item->size;
	add_to_total(collector->totals, kind_names[item->kind], item);
	if (json_array_size(collector->removed) < LIST_LIMIT)
		json_array_append_new(collector->removed,
				      json_pack("{ss so sI}", "kind", kind_names[item->kind], "path",
						document_new_string(item->path), "size",
						(json_int_t)item->size));
}

static void take_stock(Collector *collector, GPtrArray *items)
{
	int64_t held = 0;

	/* A tree is of no use without its job. */
	for (guint i = 0; i < items->len; i++) {
		const Garbage *item = items->pdata[i];
		if (is_worked_in(collector, item))
			g_hash_table_add(collector->kept, g_path_get_basename(item->path));
	}
	for (guint i = 0; i < items->len; i++)
		if (((Garbage *)items->pdata[i])->kind == GARBAGE_JOB)
			consider_job(collector, items->pdata[i]);
	for (guint i = 0; i < items->len; i++) {
		const Garbage *item = items->pdata[i];
		if (!concerns(collector, item))
			continue;
		const char *reason = reason_to_hold(collector, item);
		collector->size += item->size;
		if (reason) {
			held += item->size;
			add_to_total(collector->held, reason, item);
		}
	}
	/* A limit out of reach would cost the whole cache at every run. A limit of 0 asks for just that. */
	if (held > collector->max_size && collector->max_size > 0)
		collector->max_size = INT64_MAX;
}

/* What is old goes first, so that the size limit takes no more than it must. Returns the bytes freed. */
static int64_t sweep(Collector *collector, GPtrArray *items, Reporter *reporter)
{
	take_stock(collector, items);
	int64_t before = collector->size;
	for (int leftovers = 1; leftovers >= 0; leftovers--)
		for (guint i = 0; i < items->len; i++) {
			const Garbage *item = items->pdata[i];
			g_autoptr(GError) fault = NULL;
			if ((item->kind == GARBAGE_LEFTOVER) == leftovers && is_due(collector, item) &&
			    gc_remove(item, collector->dry_run, &fault))
				count(collector, item);
			if (fault)
				reporter_warn(reporter, "%s", fault->message);
		}
	return before - collector->size;
}

static void read_rules(Collector *collector, const json_t *rules)
{
	int64_t age = CLAMP(call_gc_max_age(rules), 0, G_MAXINT32);

	collector->dry_run = call_gc_is_dry_run(rules);
	collector->drops_unfetched = call_gc_drops_unfetched(rules);
	collector->is_for_scratch = call_gc_is_for_scratch(rules);
	collector->held_since = hold_oldest();
	collector->expiry = MIN(collector->held_since, (g_get_real_time() - age * G_USEC_PER_SEC) * 1000);
	collector->max_size = call_gc_max_size(rules);
	document_each(id, call_gc_fetched(rules)) {
		if (!job_id_is_valid(json_string_value(id)))
			continue;
		g_autofree char *stem = job_id_stem(json_string_value(id));
		json_object_set_new(collector->fetched, stem, json_true());
		if (!collector->dry_run)
			job_folder_mark(stem, JOB_FETCHED);
	}
	document_each(record, call_gc_keep(rules)) {
		keep_named(collector, record);
		if (job_id_is_valid(document_string(record, "job")))
			g_hash_table_add(collector->kept, job_id_stem(record_job(record)));
	}
}

static json_t *list_gone(const Collector *collector, const json_t *ids)
{
	json_t *gone = json_array();

	document_each(id, ids) {
		g_autofree char *stem =
			job_id_is_valid(json_string_value(id)) ? job_id_stem(json_string_value(id)) : NULL;
		if (stem && (job_folder_is_gone(stem) ||
			     (collector->dry_run && !g_hash_table_contains(collector->kept, stem))))
			json_array_append(gone, id);
	}
	return gone;
}

json_t *gc_run(const json_t *rules, RecordLoader *load, Reporter *reporter, GError **error)
{
	g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) running = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(json_t) awaited = json_object();
	g_autoptr(json_t) fetched = json_object();
	g_autoptr(json_t) report = json_object();

	Collector collector = {
		.kept = kept,
		.running = running,
		.awaited = awaited,
		.fetched = fetched,
		.load = load,
		.removed = document_array(report, "removed"),
		.totals = document_object(report, "totals"),
		.held = document_object(report, "held"),
		.unfetched = document_array(report, "unfetched"),
	};

	/* A machine that only drives builds has no range of ids, and no files of one. */
	if (identity_load(&collector.identity, NULL))
		identity_enter(&collector.identity, NULL);
	g_auto(Fd) lock = gc_lock(reporter, error);
	if (lock < 0)
		return NULL;
	/* The holds come before the list: a job that the list misses was uploaded under one of them. */
	read_rules(&collector, rules);
	if (!collector.dry_run && !gc_empty_trash(error))
		return NULL;
	g_autoptr(GPtrArray) items = gc_list(~0U);
	gc_measure(items);
	document_set_integer(report, "freed", sweep(&collector, items, reporter));
	document_set_integer(report, "size", collector.size);
	json_object_set_new(report, "dry_run", json_boolean(collector.dry_run));
	gc_reply_gone_set(report, list_gone(&collector, call_gc_noted(rules)));
	if (!collector.dry_run) {
		gc_remove_lock_files();
		job_index_compact();
	}
	return g_steal_pointer(&report);
}
