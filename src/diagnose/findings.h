/* The errors met in a log, in bounded memory, and the choice of the one that ended the build. */
#pragma once

#include <stdint.h>

#include "base/document.h"
#include "diagnose/rules.h"

/* How often one error was met. */
typedef struct {
	int64_t count;
	int places, files;
} Tally;

typedef struct {
	const Rule *rule;
	char *subject;	  /* may be NULL, as may file and stage */
	GPtrArray *hints; /* each of the rule's, filled in, or NULL */
	char *text;
	char *file;
	int file_line;
	char *stage;
	int64_t line;
	double position;
	json_t *context; /* the lines that follow, as {"line", "text"} */

	/* Set by findings_add(). */
	Tally *tally;
	guint burst;	   /* errors and failures that lie close together share this */
	guint failures;	   /* how many commands had failed before it */
	double failure_at; /* the position of the next failure; negative if none followed */
} Finding;

void finding_free(Finding *finding);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Finding, finding_free)

typedef struct Findings Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);

/* Counts an error, of which the rule, subject, place and position must be set. If it is worth keeping, it
 * is taken over and true is returned; the caller may then fill in the rest. */
bool findings_add(Findings *findings, Finding *finding);

/* A command failed here. */
void findings_add_failure(Findings *findings, double position);
bool findings_have_failure(const Findings *findings);

/* The build got past everything so far. */
void findings_forget(Findings *findings);

/* The latest that was kept, or NULL. */
const Finding *findings_last(const Findings *findings);

/* The first real error, or NULL. `end` is the position of the log's end. */
const Finding *findings_choose(const Findings *findings, double end);

/* That one and the other errors that stopped a command, each once. The findings are borrowed. */
GPtrArray *findings_distinct(const Findings *findings, const Finding *first);
