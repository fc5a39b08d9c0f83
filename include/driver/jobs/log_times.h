/* When each line of a job's log was written. */
#pragma once

#include "diagnose/line.h"
#include "driver/host/connection.h"

typedef struct LogTimes LogTimes;

/* A line of the log, or a part of a very long one, with the seconds since the job started. */
typedef void TimedLineHandler(Slice line, bool is_start, double seconds, void *data);

/* Takes `text`, a job's `times` file. NULL if it is not one. */
LogTimes *log_times_new(GString *text, bool is_finished);
void log_times_free(LogTimes *times);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogTimes, log_times_free)

/* Takes the log from its start, in pieces of any size. A line's last piece ends with its line break. */
void log_times_feed(LogTimes *times, const char *data, size_t size, TimedLineHandler *handle,
		    void *handler_data);

/* As jobs_follow(), but hands on the log line by line. What it gains meanwhile counts as written when it
 * arrives. */
bool log_times_follow(const Host *host, const char *id, bool wait, Reporter *reporter,
		      TimedLineHandler *handle, void *handler_data, GError **error);
