/* A job's log. The supervisor alone writes the file; a worker's reporter feeds it through standard output. */
#pragma once

#include "base/error.h"
#include "base/reporter.h"

typedef struct JobLog JobLog;

JobLog *job_log_open(const char *id, GError **error);
void job_log_free(JobLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobLog, job_log_free)

/* Appends to the log, without secrets, and notes the time. An empty piece ends a worker's output. */
bool job_log_write(JobLog *log, const char *data, size_t size, GError **error);

/* Appends "==> ERROR: message" on a line of its own, if the disk allows. */
void job_log_error(JobLog *log, const char *message);

/* The reporter of a worker. It lives as long as the process. */
Reporter *job_log_reporter(const char *id);
