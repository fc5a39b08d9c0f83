/* What the diagnosis knows about logs, read from NAME.rules files. pkgferry.conf(5) describes them. */
#pragma once

#include "base/error.h"
#include "diagnose/keywords.h"

typedef enum {
	RULE_ERROR,
	RULE_WARNING,
	RULE_MARK,   /* tells how the build went on */
	RULE_IGNORE, /* a line that is no error, whatever it holds */
	RULE_ENDING, /* a last line of a good run */
	RULE_START,  /* where a line began, in a log that has lost its line breaks */
} RuleType;

/* How much an error says about the cause. */
typedef enum {
	RANK_SYMPTOM,  /* only that something failed */
	RANK_WEAK,     /* good builds print this too */
	RANK_GENERAL,  /* the kind of step that failed */
	RANK_SPECIFIC, /* why it failed */
	RANK_HOST,     /* a fault of the machine, which explains the errors around it */
} Rank;

typedef enum {
	MARK_STAGE,	/* a stage begins, so the ones before it passed */
	MARK_PASSED,	/* a step passed, so its errors were probes */
	MARK_SUCCEEDED, /* the whole build did */
	MARK_FAILED,	/* a command failed */
	MARK_STOPPED,	/* the whole build failed */
	MARK_FOLDER,
	MARK_ARCH,
	MARK_GPU_TARGETS,
	MARK_GPU_PASS_FAILED,
} Mark;

typedef struct {
	RuleType type;
	char *name;
	char *cause; /* a warning's kind */
	char *text;  /* an error's hint or a warning's text, with {group} to fill in; may be NULL */
	char *stage; /* or the Name of a mark; may be NULL */
	Rank rank;
	Mark mark;
	bool together; /* its matches are one error, whatever their subject */
	bool lookup;   /* its subject is a name that the sources should define */
	bool summary;  /* it stands for the first error of its cause, if the log has one */
	bool anywhere; /* [ignore] rules do not apply */
	GRegex *unless, *before, *unless_before, *after; /* each may be NULL */
} Rule;

typedef struct {
	const Rule *rule;
	GRegex *regex;
	GPtrArray *keywords;
} Pattern;

typedef struct {
	GPtrArray *rules;
	GPtrArray *patterns; /* of errors, warnings and marks; of two that match, the earlier is better */
	Keywords *keywords;  /* its ids are indexes into `patterns` */
	GRegex *ignore, *ending, *start;
} Rules;

/* Reads the folders, which need not exist. A rule hides those of its name in later folders. */
Rules *rules_load(const char *const *folders, GError **error);

/* Its two steps. */
GStrv rules_list_files(const char *const *folders);
Rules *rules_load_files(const char *const *paths, GError **error);

/* The user's folder and the one that ships with the program. */
GStrv rules_default_folders(void);

void rules_free(Rules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rules, rules_free)
