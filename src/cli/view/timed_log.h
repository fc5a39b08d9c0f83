/* A job's log with the times of its lines. */
#pragma once

#include "cli/session.h"

/* Prints the log with the time since the job's start before each line. */
bool timed_log_print(Session *session, const char *id, bool follow, GError **error);

/* Prints the longest silences, each with the line that came before it. */
bool timed_log_print_slowest(Session *session, const char *id, bool json, GError **error);
