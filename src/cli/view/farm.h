/* What a person sees of a farm: a console that several threads may report to, with a table of hosts and jobs
 * at its foot on a terminal. */
#pragma once

#include "cli/view/console.h"
#include "driver/farm/farm.h"

typedef struct {
	Reporter reporter;
	FarmObserver observer;
	json_t *records; /* if the caller sets it, it gathers those of the jobs that were collected or left
			    running */
	bool is_lone;	 /* the plan has one recipe */
	Console *console;
	GMutex mutex;
	unsigned table_rows; /* on the screen now */
} FarmConsole;

FarmConsole *farm_console_new(FILE *log_stream);
void farm_console_free(FarmConsole *console);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FarmConsole, farm_console_free)
