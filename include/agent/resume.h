/* Going on in a failed job's build tree.
 *
 * makepkg -e alone would skip prepare(), where port fixes live, and a fresh extraction gives every file the
 * same old time, so make would keep stale objects. The sources are therefore prepared in a fresh tree, and
 * what differs there is copied over the kept one with the present time. */
#pragma once

#include "agent/job.h"

/* The work folder that stands at /build while the sources are prepared anew. */
#define FRESH_FOLDER "fresh"

/* The job that this one goes on from, or NULL. */
const char *resume_source(const Job *job);

/* Makes this job's build tree a copy of that job's. */
bool resume_copy_tree(Job *job, GError **error);

/* Copies what differs from the fresh tree over the build tree, and removes the fresh one. */
bool resume_merge(Job *job, GError **error);
