/* From a build log to its cause. pkgferry-formats(5) lists the fields of a diagnosis. */
#pragma once

#include "base/document.h"
#include "diagnose/log_reader.h"
#include "diagnose/rules.h"

/* A diagnosis lists no more errors than this. */
#define DIAGNOSIS_ERROR_LIMIT 50

typedef struct Diagnoser Diagnoser;

/* What is known of a build besides its log. Each pointer may be NULL. */
typedef struct {
	guint facts;
	const char *arch;
	const char *const *flags;  /* the compilers' flags that its profile sets */
	const char *const *listed; /* its sources' names and its validpgpkeys */
} KnownBuild;

/* The rules must outlive it. */
Diagnoser *diagnoser_new(const Rules *rules);
void diagnoser_free(Diagnoser *diagnoser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnoser, diagnoser_free)

/* Takes any bytes, cut anywhere. Memory does not grow with the log. */
void diagnoser_feed(Diagnoser *diagnoser, const char *data, size_t size);

/* Call once. With `has_failed` the build is known to have failed, whatever its log says. */
json_t *diagnoser_finish(Diagnoser *diagnoser, bool has_failed);

/* All of the above, for what a reader gives. `known` may be NULL. */
json_t *diagnose_log(const Rules *rules, LogReader *reader, const KnownBuild *known, bool has_failed);

/* A diagnosis with every field of the contract, and nothing found. */
json_t *diagnosis_new(const char *status);

void diagnosis_add_warning(json_t *diagnosis, const char *kind, const char *text);

/* Looks in the build tree for the names that the compiler missed, and for #error lines. Where an #if
 * chain has no branch for `arch` (NULL: the log's), the cause becomes unsupported-arch. Follows no link.
 * `mounts` names the subfolders to look in, which the build saw at its top; NULL is the whole folder. */
void diagnosis_search_tree(json_t *diagnosis, const char *folder, const char *const *mounts,
			   const char *arch);

/* Adds the failing tests that test runners noted in the build tree, if the failure may be a test's. Where all
 * of them ran out of time, the cause becomes test-timeout. */
void diagnosis_read_test_logs(json_t *diagnosis, const char *folder);
