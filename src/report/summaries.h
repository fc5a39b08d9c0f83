/* Records, cut down to what the status page shows. A summary holds nothing of a job's environment. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

typedef struct {
	/* For the page: job, name, profile, version, status, host, stage, finished, stage0, memory, gpu,
	 * stages[]{name,seconds}, artifacts[]{name,size}, targets[], warnings[] and record (the file's name).
	 * A failure adds cause, text, line and hint. */
	json_t *shown;
	bool is_listed; /* among the latest jobs of its package */

	json_t *record; /* only its log and its recipe */
	json_t *urls;	/* of its sources, whose secrets the log may show */
	char *stem, *folder, *arch;
	char *order; /* sorts as text */
} Summary;

/* One Summary for each job, newest first. A bad record that `inputs` names is an error. One that is found
 * in a folder is reported and counted in `skipped`. */
GPtrArray *summaries_collect(const char *const *inputs, Reporter *reporter, int *skipped, GError **error);
