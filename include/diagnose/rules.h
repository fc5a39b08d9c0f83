/* What the diagnosis knows about logs, read from NAME.rules files. pkgferry.conf(5) describes them. */
#pragma once

#include "base/error.h"
#include "diagnose/keywords.h"

typedef enum {
	RULE_ERROR,
	RULE_WARNING,
	RULE_MARK,   /* tells how the build went on */
	RULE_GUESS,  /* names the cause by the likeliest line, where no error is known */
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

/* What may be known of a build and of one of its errors. In the order of their names in rules.c. */
typedef enum {
	FACT_NATIVE = 1 << 0,
	FACT_EMULATED = 1 << 1,
	FACT_STAGE0 = 1 << 2,
	FACT_NETWORK = 1 << 3,
	FACT_X86 = 1 << 4,
	FACT_GPU_PASS = 1 << 5,
	FACT_FETCHING = 1 << 6,
	FACT_PROFILE_FLAG = 1 << 7,
	FACT_LISTED = 1 << 8,
} Fact;

typedef struct {
	guint facts; /* all of these must hold */
	char *text;  /* with {group} to fill in */
} Hint;

typedef struct {
	RuleType type;
	char *name;
	char *cause;   /* a warning's kind */
	char *text;    /* a warning's, with {group} to fill in; may be NULL */
	GArray *hints; /* an error's; the first that fits is given */
	guint except;  /* an error's rule does not apply where one of these facts holds */
	char *stage;   /* or the Name of a mark; may be NULL */
	Rank rank;
	Mark mark;
	bool together; /* its matches are one error, whatever their subject */
	bool lookup;   /* its subject is a name that the sources should define */
	bool summary;  /* it stands for the first error of its cause, if the log has one */
	bool anywhere; /* [ignore] rules do not apply */
	GRegex *unless, *before, *unless_before, *after; /* each may be NULL */
} Rule;

/* The subject of such a rule is the test's name. */
static inline bool rule_is_of_a_test(const Rule *rule)
{
	return g_str_has_prefix(rule->cause, "test-");
}

typedef struct {
	const Rule *rule;
	GRegex *regex;
	GPtrArray *keywords;
} Pattern;

typedef struct {
	GPtrArray *rules;
	GPtrArray *patterns; /* of errors, warnings and marks; of two that match, the earlier is better */
	GPtrArray *guesses;  /* patterns, without keywords */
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
