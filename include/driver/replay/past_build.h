/* A finished build that is to be replayed or bundled, and the places that may still have its files. */
#pragma once

#include "driver/host/connection.h"
#include "driver/jobs/note.h"

typedef struct {
	json_t *record;
	json_t *repositories; /* a tree of packed clones by source name; a bundle brings them */
	GPtrArray *folders;   /* of this machine, to look in */
	Note note;	      /* the record may be a stranger's, so its host and its binds come from here */
	Host *host;	      /* where it ran, if that is another machine and it is ours */
	Connection *connection;
} PastBuild;

/* Takes a record, and refuses one that cannot be replayed. `path` is the file that it came from. */
PastBuild *past_build_new(json_t *record, const char *path, Reporter *reporter, GError **error);
void past_build_free(PastBuild *past);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PastBuild, past_build_free)

/* Whether a File is in the driver's store, or can be put there from one of
 * the folders. */
bool past_build_find_here(const PastBuild *past, const json_t *document);

/* The same from the store of the job's host. A host that cannot be reached is a warning, once. */
bool past_build_fetch(PastBuild *past, const File *file);

/* Either, for a result of the job: its log, a package or an attachment. Returns the path of the file. */
char *past_build_result(PastBuild *past, const File *file);
