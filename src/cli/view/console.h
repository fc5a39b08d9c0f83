/* The reporter that a person watches: makepkg-style lines and a job's log, with a progress line below
 * them on a terminal. Several threads may report to it. */
#pragma once

#include <stdio.h>

#include "base/reporter.h"

typedef struct Console Console;

/* Messages and progress go to standard error, a job's log to `log_stream`. */
Console *console_new(FILE *log_stream);
void console_free(Console *console);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Console, console_free)

Reporter *console_reporter(Console *console);

/* Clears the progress line and the footer, and ends an open line, so that other text can follow. */
void console_settle(Console *console);

/* The same where there are other threads, which wait until the result is freed. */
GRecMutexLocker *console_hold(Console *console);

/* Draws safe lines in place of the last footer, on a terminal that shows no log meanwhile. */
void console_show_footer(Console *console, char **lines);

/* Has the process die of SIGPIPE, as `cat` would, once nobody reads the log. Connections ignore that signal,
 * so that a build still collects its results. */
void console_end_with_reader(Console *console);
