/* Puts the packages of a delivered job into a local repository, with a note of what the job used. */
#pragma once

#include "base/field.h"
#include "repo/package_set.h"

/* The note of a pkgbase's build, as local_repo_build() returns it. */
OPTIONAL_FIELD(built_job, "job");
OPTIONAL_FIELD(built_version, "version");
OPTIONAL_FIELD(built_stamp, "stamp"); /* names the build to those that are built against it */
OPTIONAL_FIELD(built_run, "run");
OBJECT_FIELD(built_used, "used");	  /* its ingredients */
OBJECT_FIELD(built_against, "against");	  /* {pkgbase: stamp} */
OBJECT_FIELD(built_outlived, "outlived"); /* {soname: pkgbase}: those that were dropped before it */
FLAG_FIELD(built_is_nocheck, "nocheck");
FLAG_FIELD(built_is_stage0, "stage0");
FLAG_FIELD(built_is_unchanged, "unchanged");

typedef struct {
	const char *repository;
	const char *output;   /* where the job was delivered */
	const char *sign_key; /* NULL: nothing is signed */

	/* For a step of a plan. */
	const char *run;
	const PackageSet *upstream; /* the profile's packages */
	const char *rebuild;	    /* the mark that it fulfils, or NULL */
	bool is_recheck;	    /* it only adds check(), so dependents stay as they are */
	bool is_unchanged;	    /* it only follows its dependencies */
} Publication;

bool publication_add(const Publication *publication, json_t *record, GError **error);
