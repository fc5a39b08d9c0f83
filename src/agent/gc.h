/* Frees a host's disk. pkgferry(1) has the rules. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

typedef enum {
	GARBAGE_JOB,
	GARBAGE_WORK,
	GARBAGE_LAYER,
	GARBAGE_STORED,
	GARBAGE_MIRROR,
	GARBAGE_INCOMING,
	GARBAGE_LEFTOVER, /* of a killed job; goes at any age */
	GARBAGE_INDEX,	  /* databases, keyrings and memos, which are read without a lock */
	GARBAGE_KINDS,
} GarbageKind;

/* Something that can be removed as a whole. */
typedef struct {
	GarbageKind kind;
	char *path;
	char *lock;	   /* a lock file that its users hold, or NULL */
	int64_t used;	   /* Unix nanoseconds */
	int64_t size;	   /* on disk */
	int64_t worked_in; /* when a user last worked in a build tree, or 0 */
} Garbage;

/* All that the cache and the jobs' folder hold, as an array of Garbage, least recently used first. */
GPtrArray *gc_list(void);

/* Looks anew when the item was last used. */
int64_t gc_last_use(const Garbage *item);

/* The finished jobs that have packages and no mark of their delivery, as {job, name}. */
json_t *gc_unfetched(void);

/* Takes {max_age (seconds), max_size (bytes; absent: none), dry_run, drop_unfetched, keep[] (records),
 * fetched[] (ids of unmarked jobs whose packages the driver has)}. Returns {dry_run, freed, size,
 * totals{KIND{count, size}}, removed[]{kind, path, size}, held{REASON{count, size}}, unfetched[] (ids of jobs
 * that would else have gone)}. It enters the sandbox's identity, so it needs a process of its own. */
json_t *gc_run(const json_t *rules, Reporter *reporter, GError **error);
