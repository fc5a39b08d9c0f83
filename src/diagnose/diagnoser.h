/* What has been learnt from a log so far. Only src/diagnose looks inside. */
#pragma once

#include "diagnose/diagnose.h"
#include "diagnose/findings.h"
#include "diagnose/silences.h"
#include "diagnose/window.h"

enum {
	SCAN_TEXT_LIMIT = 1000, /* of a line that is quoted */
	SCAN_MAKE_DEPTH = 16,
};

struct Diagnoser {
	const Rules *rules;
	KnownBuild known;
	Window window;
	GArray *hits;	/* the patterns whose keyword is in this line */
	guint *matches; /* how often each pattern has matched */
	size_t resume;	/* the scan has reached this far past the start of the stretch */

	Findings *findings;
	json_t *warnings;
	json_t *tests;	    /* those that failed */
	char *stage;	    /* the one that the log is in */
	char *failed_stage; /* the one that a failure named */
	bool succeeded, stopped;
	json_t *likely_lines;		/* those before the first failure */
	json_t *command;		/* the first that failed */
	char *folders[SCAN_MAKE_DEPTH]; /* where make is, at each depth */
	char *arch;
	json_t *gpu_targets, *failed_gpu_targets; /* the keys of objects */
	int64_t failed_gpu_passes;

	Silences silences;
	double clock; /* the last time stamp; negative before the first */
};

/* marks.c: acts on a line that a [mark] rule matched. */
void marks_apply(Diagnoser *diagnoser, const Rule *rule, Slice line, const GMatchInfo *match);

/* marks.c: whether this rule has nothing more to tell, after so many matches. */
bool marks_are_spent(const Diagnoser *diagnoser, const Rule *rule, guint matches);

/* excerpt.c: lists of {"line", "text"}. The lines that go on with an error's message, and those up to
 * `line` that are likeliest to say why the build failed; there the likeliest of all has "key", which is
 * true if it calls itself an error. */
json_t *excerpt_following(Window *window, Slice line);
json_t *excerpt_likeliest(Diagnoser *diagnoser, Slice line);

/* hints.c: replaces {name} by what that group matched, and {name|words} by the words if it matched no name. A
 * sentence that would have a gap is left out; NULL if none remains. */
typedef char *(*GroupReader)(const void *match, const char *name);
char *hint_fill_in(const char *template, GroupReader read_group, const void *match);

/* hints.c: the first of the finding's hints that fits what is known, or NULL. */
const char *hint_choose(const Diagnoser *diagnoser, const Finding *finding);

/* failed_tests.c: keeps a list of {"name", "status"}. */
void failed_tests_add(json_t *tests, const char *name, bool timed_out);
bool failed_tests_are_full(const json_t *tests);

/* failed_command.c: {"tool", "target", "makefile", "folder", "text"}, as far as the log gives them, for a
 * line in which make or ninja reports a failure. NULL for other lines. */
json_t *failed_command_read(Diagnoser *diagnoser, Slice line);

/* silences.c: finds the silences in the window's stretch. */
void stamps_read(Diagnoser *diagnoser);

/* verdict.c: the diagnosis, once all is scanned. */
json_t *verdict_make(Diagnoser *diagnoser, bool has_failed);
