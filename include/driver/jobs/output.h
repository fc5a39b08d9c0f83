/* The folder for results: every name in it, and what may take the place of what.
 *
 * A job's log, record and attachments have its id in their names. Its packages and step logs have not, so one
 * that may not replace the file of its name stays in the job's own subfolder, NAME-JOB/. */
#pragma once

#include "base/reporter.h"
#include "model/items.h"

/* Where a collected job's file of that name is. */
char *output_path(const char *output, const json_t *record, const char *name);

/* The same for all of its packages. */
GStrv output_packages(const char *output, const json_t *record);

/* Whether one of a record's files is "ok", "altered" or "missing" there. */
const char *output_verify(const char *output, const json_t *record, const File *file);

/* Where to fetch one of the record's artifacts to. Nothing else lies there. */
char *output_package_landing(const char *output, const json_t *record, const File *artifact, GError **error);

/* Once the job's outcome is final, gives its packages the names that they may have, and notes in `folder` of
 * each other artifact where it is. `repository` is the local repository that is about to take them, or NULL.
 */
bool output_settle(const char *output, json_t *record, const char *repository, Reporter *reporter,
		   GError **error);

/* Where to fetch one of the record's step logs to, in `folder`. */
char *output_step_log_landing(const char *folder, const json_t *record, const File *log, GError **error);

/* Copies in a good package that the job `id` built, and returns where it is. */
char *output_copy_package(const char *output, const char *pkgbase, const char *id, const char *package,
			  const char *sha256, GError **error);
