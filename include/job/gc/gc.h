/* Frees a host's disk. pkgferry(1) has the rules. */
#pragma once

#include "base/reporter.h"
#include "job/index.h"

/* The finished jobs that have packages and no mark of their delivery, as {job, name}. */
json_t *gc_unfetched(RecordLoader *load);

/* Takes a CALL_GC. Returns {dry_run, freed, size, totals{KIND{count, size}}, removed[]{kind, path, size},
 * held{REASON{count, size}}, unfetched[] (ids of jobs that would else have gone), gone[]}. It enters the
 * sandbox's identity, so it needs a process of its own. */
json_t *gc_run(const json_t *rules, RecordLoader *load, Reporter *reporter, GError **error);

/* How much room each of the host's file systems is to have. */
typedef struct {
	int64_t size;	  /* that is about to be written */
	bool is_building; /* the job holds its roots, and may write any amount */
	bool may_ask_servers;
} Room;

bool gc_lacks_room(const Room *room);

/* Removes what can be had again, until there is that much. The caller has called identity_enter(). */
void gc_make_room(const Room *room, Reporter *reporter);
