/* Going on in a failed job's build tree.
 *
 * makepkg -e alone would skip prepare(), where port fixes live, and a fresh extraction gives every file the
 * same old time, so make would keep stale objects. The sources are therefore prepared in a fresh tree, and
 * what differs there is copied over the kept one with the present time. */
#pragma once

#include "job/job.h"

/* The work folder that stands at /build while the sources are prepared anew. */
#define FRESH_FOLDER "fresh"

/* The job that this one goes on from, or NULL. */
const char *resume_source(const Job *job);

/* That job's packages, `pinned`, and those that the recipe's new dependencies need. */
json_t *resume_packages(const Job *job, const RootSource *source, json_t *pinned,
			const char *const *dependencies, GError **error);

/* Fails before any root is made, if that job's tree is gone. */
bool resume_check_tree(const Job *job, GError **error);

/* Makes this job's build tree a copy of that job's. */
bool resume_copy_tree(Job *job, GError **error);

/* Copies what differs from the fresh tree over the build tree, drops what is no longer prepared, and removes
 * the fresh tree. */
bool resume_merge(Job *job, GError **error);
