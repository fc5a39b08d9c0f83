/* What a driver does with jobs. Every call blocks, reports through the connection's reporter, survives a
 * broken link, and fails with ERROR_INTERRUPTED after Ctrl-C. Records from a host are validated. */
#pragma once

#include "driver/host/connection.h"

/* Sends the files that the host lacks, from the driver's store, and starts the job. Returns its record. */
json_t *jobs_submit(Connection *connection, json_t *request, GError **error);

/* Streams the log to the reporter, and to `log_fd` unless that is -1, checking it as it comes. With
 * `wait` it goes on until the job has finished. Returns the record. */
json_t *jobs_follow(Connection *connection, const char *id, bool wait, int log_fd, GError **error);

/* Runs a request, which has a new id, as a describe job. Returns its record; the host keeps nothing of it. */
json_t *jobs_describe(Connection *connection, json_t *request, GError **error);

/* Follows a job to its end, and leaves its log and its other files in `output`, each checked
 * before it gets its name. Returns the record, whatever its status. */
json_t *jobs_collect(Connection *connection, const char *id, const char *output, GError **error);

/* Comes last, so that a record's files are always beside it. */
bool jobs_save_record(const json_t *record, const char *output, GError **error);

/* Fetches a file into `path`, going on from a partial one. It is a result of `job`, or if that is NULL
 * in the host's store. */
bool jobs_download(Connection *connection, const char *job, const File *file, const char *path,
		   GError **error);

json_t *jobs_record(Connection *connection, const char *id, GError **error);
json_t *jobs_cancel(Connection *connection, const char *id, GError **error);

/* Adds a JobSummary of each of the host's jobs, oldest first. */
bool jobs_list_summaries(Connection *connection, GPtrArray *summaries, GError **error);

/* Hands over their whole records, one at a time. */
typedef void RecordVisitor(const json_t *record, void *data);
bool jobs_visit_records(Connection *connection, RecordVisitor *visit, void *data, GError **error);

/* Sends those of the files, each {path, size, sha256} and in the driver's store, that the host lacks. */
bool jobs_upload(Connection *connection, json_t *files, GError **error);
