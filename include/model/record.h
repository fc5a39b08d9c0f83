/* A record says what a job was asked, what it used and how it ended. Only this folder names its keys. */
#pragma once

#include "base/secrets.h"
#include "model/request.h"

enum {
	RECORD_FORMAT = 1,
	RECORD_SIZE_LIMIT = 16 * 1024 * 1024,
};

typedef enum {
	STATUS_UNKNOWN,
	STATUS_QUEUED,
	STATUS_RUNNING,
	STATUS_OK,
	STATUS_FAILED,
	STATUS_CANCELLED,
	STATUS_LOST,
} Status;
extern const char *const status_names[];

TEXT_FIELD(record_job, "job");
TEXT_FIELD(record_name, "name");	 /* the pkgbase, as far as the driver knew it */
TEXT_FIELD(record_pkgferry, "pkgferry"); /* its version */
OBJECT_FIELD(record_request, "request");
ENUM_FIELD(Status, status_names, record_status, "status");
/* What `status` becomes once the log is closed. */
ENUM_FIELD(Status, status_names, record_outcome, "outcome");
OBJECT_FIELD(record_error, "error");
TEXT_FIELD(record_error_message, "error", "message");
OPTIONAL_FIELD(record_error_cause, "error", "cause");
OPTIONAL_FIELD(record_started, "started"); /* UTC, ISO 8601 */
OPTIONAL_FIELD(record_finished, "finished");
OPTIONAL_FIELD(record_stage, "stage"); /* the current or failed one */
ARRAY_FIELD(record_stages, "stages");
INTEGER_FIELD(record_peak_memory, "peak_memory"); /* bytes */
OBJECT_FIELD(record_host, "host");

OBJECT_FIELD(record_recipe, "recipe"); /* for the target, with the port applied */
TEXT_FIELD(record_pkgbase, "recipe", "pkgbase");
TEXT_FIELD(record_version, "recipe", "version");
ARRAY_FIELD(record_pkgnames, "recipe", "pkgnames");
ARRAY_FIELD(record_provides, "recipe", "provides");
ARRAY_FIELD(record_depends, "recipe", "depends"); /* of every kind */
TEXT_FIELD(record_srcinfo, "srcinfo");		  /* only a describe job has it */
ARRAY_FIELD(record_recipe_read, "recipe_read");	  /* see job/stages/recipe_watch.c */

ARRAY_FIELD(record_installed, "installed");	  /* of Package */
ARRAY_FIELD(record_layers, "layers");		  /* the keys of the root's layers, top first */
ARRAY_FIELD(record_root_depends, "root_depends"); /* the dependencies that the root was made for */
FLAG_FIELD(record_stage0, "stage0");
TEXT_FIELD(record_copy, "copy");
ARRAY_FIELD(record_sources, "sources"); /* of File */
OBJECT_FIELD(record_environment, "environment");
OBJECT_FIELD(record_flags, "flags");
OPTIONAL_FIELD(record_network, "network");
OPTIONAL_FIELD(record_resumed_from, "resumed_from");
/* From the jobs that it was queued behind: what they built, and the repository that this made. */
OBJECT_FIELD(record_upstream, "upstream");
ARRAY_FIELD(record_received, "upstream", "received");
ARRAY_FIELD(record_upstream_repository, "upstream", "repository");
INTEGER_FIELD(record_makepkg_status, "makepkg_status");

OBJECT_FIELD(record_log, "log"); /* a File, like the items of the next three */
TEXT_FIELD(record_log_name, "log", "name");
ARRAY_FIELD(record_artifacts, "artifacts");
ARRAY_FIELD(record_attachments, "attachments");
ARRAY_FIELD(record_step_logs, "step_logs");

OBJECT_FIELD(record_twins, "twins"); /* these are reports, each with a shape of its own */
OBJECT_FIELD(record_ccache, "ccache");
OPTIONAL_FIELD(record_hip_compiler, "hip_compiler");
OBJECT_FIELD(record_checks, "checks");

OBJECT_FIELD(record_diagnosis, "diagnosis");
TEXT_FIELD(record_cause, "diagnosis", "cause");
TEXT_FIELD(record_key_line, "diagnosis", "text");
OBJECT_FIELD(record_gpu, "gpu");
TEXT_FIELD(record_gpu_status, "gpu", "status"); /* "passed", "failed" or "skipped" */
TEXT_FIELD(record_gpu_reason, "gpu", "reason");
FLAG_FIELD(record_gpu_is_wanted, "gpu", "wanted");
OPTIONAL_FIELD(record_gpu_job, "gpu", "job");		     /* the test's, on another host */
TEXT_FIELD(record_gpu_load_status, "gpu", "load", "status"); /* "loaded", "failed" or "skipped" */
TEXT_FIELD(record_gpu_load_reason, "gpu", "load", "reason");
ARRAY_FIELD(record_gpu_load_targets, "gpu", "load", "targets"); /* those that loaded */
ARRAY_FIELD(record_gpu_load_runs, "gpu", "load",
	    "runs"); /* one for each virtual GPU; only if any was wanted */
/* Of File: the user's own packages that its root had, and the build's had not. */
ARRAY_FIELD(record_gpu_load_packages, "gpu", "load", "packages");

/* Of each of record_attachments(): where it was in the build tree. */
TEXT_FIELD(attachment_path, "path");

/* Of each of record_stages(). */
TEXT_FIELD(stage_time_name, "name");
FIELD(double, stage_time_seconds, json_number_value(value), json_real(value), "seconds");

/* Of record_host(), and of the host in an agent's hello. */
TEXT_FIELD(host_facts_name, "name");
TEXT_FIELD(host_facts_machine, "machine");
TEXT_FIELD(host_facts_kernel, "kernel");
INTEGER_FIELD(host_facts_cpus, "cpus");
INTEGER_FIELD(host_facts_memory, "memory");
ARRAY_FIELD(host_facts_gpus, "gpus");
OPTIONAL_FIELD(host_facts_qemu_version, "qemu", "version"); /* these two are of an emulated job */
OPTIONAL_FIELD(host_facts_qemu_cpu, "qemu", "cpu");
OPTIONAL_FIELD(host_facts_node, "node");       /* of a cluster */
OPTIONAL_FIELD(host_facts_scratch, "scratch"); /* where the build tree is, unless that is the cache */
INTEGER_FIELD(host_facts_allotted_memory, "allotted_memory"); /* what the job could use */
INTEGER_FIELD(host_facts_parallel, "parallel");		      /* its -j, unless the user chose that */

/* The record of a job that is queued. */
json_t *record_new(json_t *request);

/* Checks the format and the contract's fields, and that its files have names that are safe to create. */
bool record_validate(const json_t *record, GError **error);

/* Whether a file is meant as a record, by its name or by `head`, its first bytes. */
bool record_recognise(const char *path, const char *head);

/* Reads and validates. A damaged record, or one of a newer format, is bad input. */
json_t *record_load(const char *path, GError **error);

/* The tree of the local repository that the job had, or NULL. */
static inline json_t *record_local_repository(const json_t *record)
{
	return record_upstream_repository(record) ?: request_repository(record_request(record));
}

/* Neither queued nor running. */
bool record_is_finished(const json_t *record);

/* Ends the record with a status other than "ok". `cause` may be NULL. */
void record_set_error(json_t *record, Status status, int exit_status, const char *cause, const char *message);

void record_forget_outcome(json_t *record);
void record_forget_makepkg_status(json_t *record);

/* A copy to save and to show. `known` may be NULL. */
json_t *record_without_secrets(const json_t *record, const Secrets *known);

/* The members of its request that such a copy lacks or has changed. */
json_t *record_hidden_parts(const json_t *record);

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
