/* A job's `diagnosis`: what its log shows, joined with what pkgferry itself knows of its end. */
#pragma once

#include "base/field.h"
#include "recipe/srcinfo.h"

/* For a record that has its `outcome`. It reads the job's log, and nothing that the build wrote. `srcinfo`
 * may be NULL. */
json_t *job_diagnosis_new(const json_t *record, const Srcinfo *srcinfo);

OBJECT_FIELD(diagnosis_command, "command"); /* the one that failed; the others are its fields */
OPTIONAL_FIELD(failed_folder, "folder");
OPTIONAL_FIELD(failed_text, "text");
TEXT_FIELD(failed_tool, "tool");
TEXT_FIELD(failed_target, "target");
TEXT_FIELD(failed_makefile, "makefile");
OBJECT_FIELD(failed_recipe, "recipe"); /* the recipe's command that ran it */

/* What a build leaves in /logdest for its diagnosis: the flags that its functions ran with and, if one
 * failed, the recipe's command with its folder and environment. The build can write anything there. */

/* {"CFLAGS": …}, or NULL if no function ran. */
json_t *evidence_flags(const char *id);

/* {"folder", "text"} of the recipe's command that failed, or NULL. */
json_t *evidence_failure(const char *id);
