/* Puts the packages of a delivered job into a local repository, with a note of what the job used. */
#pragma once

#include "base/document.h"

typedef struct {
	const char *repository;
	const char *output;   /* where the job was delivered */
	const char *sign_key; /* NULL: nothing is signed */

	/* For a step of a plan. */
	const char *run;
	const char *rebuild; /* the mark that it fulfils, or NULL */
	bool is_recheck;     /* it only adds check(), so dependents stay as they are */
	bool is_unchanged;   /* it only follows its dependencies */
} Publication;

bool publication_add(const Publication *publication, json_t *record, GError **error);
