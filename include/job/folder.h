/* A job's folder on its host, jobs/STEM/ in the state folder:
 *
 *   record.json    rewritten after each stage; holds the request
 *   submitted.json the first of those, for when a power cut has emptied the last
 *   private.json   the parts of the request that the record leaves out or hides, since URLs hold secrets
 *   SRCINFO        the recipe's metadata while the job runs, apart from the record for the same reason
 *   log            everything that the job printed
 *   times          "pkgferry-times 1 START" (Unix milliseconds), then lines "OFFSET MILLISECONDS": the log's
 *                  bytes from that offset on came that long after the start
 *   files/         artifacts and attachments, by their names
 *   errands/       what it waits for its driver to download
 *   progress, activity     passing state for whoever follows the job
 *   lock, pid      held by the job's supervisor while it lives
 *   cancel         asks the supervisor to stop
 *   fetched        a driver has its packages
 *   dropped        and they were then removed here, for space
 *   tree-used      touched when a shell, `port save` or a resumed build uses its build tree
 *   warning        from the launcher, for the log
 *   reserve        disk space that is given up to seal the record on a full disk
 *   change.lock    held by an agent that starts the job or declares it lost
 *
 * What the build itself writes is apart from this, in work/STEM/ in the node's scratch folder. Every function
 * takes a valid job id, with or without its host. */
#pragma once

#include "base/secrets.h"
#include "model/record.h"

#define JOB_SRCINFO "SRCINFO"
#define JOB_WARNING "warning"
#define JOB_ERRANDS "errands"
#define JOB_FETCHED "fetched"
#define JOB_DROPPED "dropped"
#define JOB_TREE_USED "tree-used"

/* A path in the job's folder; the folder itself if `name` is NULL. */
char *job_folder_path(const char *id, const char *name);

/* The same in its work folder: "build", "startdir", "srcdest", "pkgdest" and "logdest". */
char *job_work_path(const char *id, const char *name);

/* A path of a stored file that a sandbox's ids can read. A shared file system may refuse ids that it does not
 * know, so there it is a copy in the work folder. */
char *job_work_lend(const char *id, const char *stored, GError **error);

/* The stems of this host's jobs, oldest first. */
GStrv job_folder_list(void);

/* True only if that is certain, which it is not while the folder of all jobs is out of reach. */
bool job_folder_is_gone(const char *id);

/* Makes or touches JOB_FETCHED, JOB_DROPPED or JOB_TREE_USED. */
bool job_folder_mark(const char *id, const char *name);

/* The text of a file there, or NULL. */
char *job_folder_read(const char *id, const char *name);

/* Returns a descriptor that keeps a supervisor from starting, or -1. This writes nothing: the disk may be
 * full or read-only. */
int job_folder_bar(const char *id);

/* Whether its supervisor lives. */
bool job_folder_is_locked(const char *id);

/* The record as it was last saved. */
json_t *job_folder_load(const char *id, GError **error);

/* Makes the record's request whole again, for the job's own use. */
void job_folder_reveal(json_t *record);

/* Those of the host's proxies, of the job's mirrors and, once it has been described, of its sources. */
Secrets *job_folder_secrets(const char *id);

/* No secret is saved. A record past the limit is bad input, and the last one stays. */
bool job_folder_save(const json_t *record, GError **error);

/* Saves a new job's record so that it survives a power cut. */
bool job_folder_create(const json_t *record, GError **error);

/* Notes how a job has ended, in `outcome` and `error`. Its status stays as it is until it is sealed. */
void job_folder_set_outcome(json_t *record, Status outcome, int exit_status, ErrorCause cause,
			    const char *message);
void job_folder_set_failure(json_t *record, const GError *error);

/* Makes the outcome the status, adds the log's digest and the time, and saves the record. From then on it
 * and the files that it names survive a power cut. */
bool job_folder_seal(json_t *record, GError **error);

/* In the state folder, a file for each node of a cluster that has run a job. It holds that job's launcher. */
#define JOB_NODES "nodes"
void job_folder_note_node(const json_t *request);

/* Whether a job has ended with a build tree, wherever that is now. If not, that is bad input. */
bool job_left_tree(const json_t *record, GError **error);

/* The scratch folder that a finished job had on its node, and its build tree there. */
char *job_kept_scratch(const json_t *record);
char *job_kept_tree(const json_t *record);

/* Keeps gc away from a finished job's build tree until the descriptor is closed. A job that has no such
 * tree is bad input. */
int job_folder_hold_tree(const json_t *record, GError **error);
