/* A single job that is ready to start, with what this machine is to note about it. */
#pragma once

#include "driver/request/build_options.h"

typedef struct {
	json_t *request;
	char *output, *recipe, *ports; /* the last two may be NULL */
	const char *repository;	       /* the local repository that is to take the packages, or NULL */
	bool has_foreign_options;      /* a record chose what the job opens to its recipe */
} Submission;

void submission_clear(Submission *submission);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Submission, submission_clear)

/* Fills it in for a build of one recipe: from clean, or with --resume in the root and the build tree that a
 * failed job has left. */
bool submission_prepare(Submission *submission, const BuildOptions *options, Connection *connection,
			GError **error);

/* Notes the job and starts it. Returns its record. */
json_t *submission_start(const Submission *submission, Connection *connection, GError **error);

/* Adds the packages of a resumed job to --local-repo, if the user insists. */
bool submission_publish(const Submission *submission, const BuildOptions *options, json_t *record,
			Reporter *reporter, GError **error);
