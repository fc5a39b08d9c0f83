/* A record says what a job was asked, what it used and how it ended. docs/formats.md lists the fields.
 *
 *   format, job, name, status, request, pkgferry (its version)
 *   started, finished          UTC, ISO 8601
 *   host                       {name, machine, kernel, cpus, memory}
 *   stage, stages[]            the current or failed stage; {name, seconds} for each that ran
 *   recipe                     {pkgbase, version, pkgnames[], provides[], depends[]} for the target;
 *                              depends has every kind. A describe job also has `srcinfo`, the text
 *   installed[]                {name, version, arch, sha256, size, installed_size, file, origin, base}
 *   layers[], stage0           the keys of the root's layers, top first; whether it is a stage 0 root
 *   sources[], environment, peak_memory (bytes)
 *   log, artifacts[]           {name, sha256, size}; a package that failed a check is also `rejected`
 *   attachments[]              {kind, name, sha256, size}: other files that come back with the record
 *   error                      {status, message, cause}: the exit status, and a cause if pkgferry knows it
 *   checks, hip_compiler       the report on the packages, and the compiler that was probed
 *   gpu, diagnosis             see the contract in docs/formats.md
 */
#pragma once

#include "base/document.h"

enum {
	RECORD_FORMAT = 1,
	RECORD_SIZE_LIMIT = 16 * 1024 * 1024,
};

/* The record of a job that is queued. */
json_t *record_new(json_t *request);

/* Checks the format and the contract's fields, and that its files have names that are safe to create. */
bool record_validate(const json_t *record, GError **error);

/* Whether a file is meant as a record, by its name or by `head`, its first bytes. */
bool record_recognise(const char *path, const char *head);

/* Reads and validates. A damaged record, or one of a newer format, is bad input. */
json_t *record_load(const char *path, GError **error);

bool record_has_status(const json_t *record, const char *status);

/* Neither queued nor running. */
bool record_is_finished(const json_t *record);

/* Ends the record with a status other than "ok". `cause` may be NULL. */
void record_set_error(json_t *record, const char *status, int exit_status, const char *cause,
		      const char *message);

/* Marks its packages as having failed a check or the GPU test. */
void record_reject_artifacts(json_t *record);

/* The exit status of a command that waited for this job. */
int record_exit_status(const json_t *record);

/* How long its stages took together. */
double record_seconds(const json_t *record);

/* "NAME-JOB" and a suffix such as ".log" or ".ferry.json". */
char *record_file_name(const json_t *record, const char *suffix);

/* The log, the artifacts and the attachments: an array of {name, sha256, size}. */
json_t *record_files(const json_t *record);

/* The present time as records write it. */
char *record_now(void);

/* Whether an artifact may have this name: a package's or its signature's. */
bool record_is_package_name(const char *name);

bool record_is_step_log_name(const char *name);

/* Whether a job may have this name, with which those of its log and its record start. */
bool record_is_job_name(const char *name);
