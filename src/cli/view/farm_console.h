/* A console that several threads may report to, with a table at its foot on a terminal. */
#pragma once

#include <stdio.h>

#include "base/document.h"
#include "base/reporter.h"

typedef struct FarmConsole FarmConsole;

FarmConsole *farm_console_new(FILE *log_stream);
void farm_console_free(FarmConsole *console);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmConsole, farm_console_free)

Reporter *farm_console_reporter(FarmConsole *console);

/* Draws a farm observer's view in place of the last one. */
void farm_console_show(FarmConsole *console, const json_t *view);

/* Between these two the caller may print on its own. The first removes the table. */
void farm_console_hold(FarmConsole *console);
void farm_console_release(FarmConsole *console);
