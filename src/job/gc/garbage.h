/* What lies where on a host, when it was last used, how large it is, and how it is removed. */
#pragma once

#include "job/gc/gc.h"

typedef enum {
	GARBAGE_JOB,
	GARBAGE_WORK,
	GARBAGE_LAYER,
	GARBAGE_STORED,
	GARBAGE_MIRROR,
	GARBAGE_INCOMING,
	GARBAGE_COMPILER_CACHE,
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
	const char *place; /* the one of gc_places() that has it, or NULL for a job */
} Garbage;

/* The cache, and the scratch folder if that is another. */
GStrv gc_places(void);

/* Only its holder removes anything. */
int gc_lock(Reporter *reporter, GError **error);

/* An array of Garbage, least recently used first. `kinds` has a bit for each that is wanted. */
GPtrArray *gc_list(unsigned kinds);

/* The job's build tree on this node, or NULL if there is none or somebody has worked in it. */
Garbage *gc_untouched_tree(const char *stem);

void garbage_free(void *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Garbage, garbage_free)

/* Sets their sizes. */
void gc_measure(GPtrArray *items);

/* Looks anew when the item was last used. */
int64_t gc_last_use(const Garbage *item);

/* False, with no error, if it is locked or was used since it was listed. */
bool gc_remove(const Garbage *item, bool dry_run, GError **error);

/* What an interrupted gc has left. */
bool gc_empty_trash(GError **error);

void gc_remove_lock_files(void);
