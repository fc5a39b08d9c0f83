/* What a build leaves in /logdest for its diagnosis: the flags that its functions ran with and, if one
 * failed, the recipe's command with its folder and environment. The build can write anything there. */
#pragma once

#include "job/job.h"

/* A script that sets the variables of the failing command. */
#define EVIDENCE_ENVIRONMENT "/logdest/pkgferry-environment"

/* Appends to a makepkg.conf what makes makepkg leave the evidence, and what --keep-going needs. */
void evidence_configure(const Job *job, GString *makepkg_conf);

/* {"CFLAGS": …}, or NULL if no function ran. */
json_t *evidence_flags(const char *id);

/* {"folder", "text"} of the recipe's command that failed, or NULL. */
json_t *evidence_failure(const char *id);

/* The lines for a shell's start-up file that define `rerun`, and say so; "" if no command is known. */
char *evidence_rerun_function(const json_t *record);
