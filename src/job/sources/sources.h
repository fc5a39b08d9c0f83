/* The parts of the sources stage. Together they fill the job's private /srcdest and the record's `sources`:
 *
 *   {name, url, origin, sha256, size}    a file; origin is recipe, driver or download
 *                                        (a local one has no url)
 *   {name, url, origin, commit}          a repository; origin is git, hg, svn, bzr or fossil
 *
 * The request may have `inputs.sources`, files by their source's name; `inputs.keys`, public keys; and
 * `pinned.sources`, a list like the record's, from which no sha256 or commit may differ. */
#pragma once

#include "job/job.h"
#include "recipe/sources.h"

/* Places the files. `entries` gets each one's entry for the record, under its name. */
bool source_files_provide(Job *job, const GPtrArray *sources, GHashTable *entries, GError **error);

/* Makes the next job download anew the files that no checksum vouches for. */
void source_files_distrust(const Job *job, const GPtrArray *sources);

/* The same as source_files_provide() for repositories. */
bool source_repositories_provide(Job *job, const GPtrArray *sources, GHashTable *entries, GError **error);

/* For the gather stage: has the driver send what the two above would ask it for. */
void sources_gather(Job *job);
void source_files_gather(const Job *job, const GPtrArray *sources);

/* Whether only a download could provide it. A driver that downloads for the job is asked for it. */
bool source_file_is_remote(const Job *job, const Source *source);
bool source_repository_is_remote(const Job *job, const Source *source);

/* Adds the sources that only a download could provide to the list of offline_lacks(). */
void sources_list_lacking(const Job *job, GError **error);

/* A source's entry in `pinned.sources`, or an empty one. */
File source_pin(const Job *job, const Source *source);

/* Runs a function of sources.sh, and returns what sandbox_run() does. */
int source_script_run(const Sandbox *sandbox, const char *const *arguments, Reporter *reporter,
		      GError **error);
