/* Records, cut down to what the status page shows. A summary holds nothing of a job's environment. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

typedef struct {
	/* For the page: job, name, profile, version, status, host, stage, finished, stage0, memory, gpu,
	 * stages[]{name,seconds}, artifacts[]{name,size}, targets[] and warnings[].
	 * A failure adds cause, text, line and hint. */
	json_t *shown;
	bool is_listed; /* among the latest jobs of its package */
	bool is_newest;

	json_t *record; /* only its log, its recipe and its packages */
	json_t *urls;	/* of its sources, whose secrets the log may show */
	char *stem, *path, *folder, *arch;
	char *order; /* sorts as text */
} Summary;

/* What the inputs hold. */
typedef struct {
	GPtrArray *summaries; /* one for each job, newest first */
	int skipped;
	GHashTable *documents; /* for the name of each "pkgferry-*.json", the path of the newest such file */
} Inputs;

void inputs_clear(Inputs *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inputs, inputs_clear)

/* A bad record that `paths` names is an error. One that is found in a folder is reported and counted in
 * `skipped`. */
bool summaries_collect(Inputs *found, const char *const *paths, Reporter *reporter, GError **error);

/* An object with those of these members that are strings, cut short and without secrets. */
json_t *summary_pick(const json_t *object, const char *const *keys);

/* The same for a message of the driver's, whose paths keep only their last two parts. */
json_t *summary_message(const char *text);
