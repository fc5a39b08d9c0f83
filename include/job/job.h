/* What the stages of a running job share. They run in a worker process that the job's supervisor may kill
 * at any moment, so they need no cancelling, and must publish what others reuse by rename. */
#pragma once

#include "base/child.h"
#include "inspect/scan.h"
#include "model/options.h"
#include "model/record.h"
#include "recipe/srcinfo.h"
#include "root/copy.h"
#include "twins/twins.h"

typedef struct {
	const char *id;
	json_t *record; /* saved after each stage */
	const json_t *request;
	json_t *pinned; /* exactly the packages that its root is to have, or NULL */
	Options options;
	Profile *profile;
	Identity identity;
	Reporter *reporter; /* writes the log */

	/* Each of these is set by its stage, and is zero before it and in the closing stages. */
	SandboxFeatures features; /* host */
	Copy *copy;		  /* host */
	Root *base;		  /* base */
	Srcinfo *srcinfo;	  /* describe: of the patched recipe */
	Root *root;		  /* root: the base with the recipe's dependencies */
	Twins *twins;		  /* twins, or the first sandbox that has any */
	Scan *scan;		  /* inspect: of the packages */

	GPtrArray *makepkg_arguments; /* stages before the build may add strings, which it frees */
} Job;

/* Takes a reference to the record. */
Job *job_new(json_t *record, const Identity *identity, Reporter *reporter, GError **error);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Where this job's roots get their packages. `install` is left NULL. */
RootSource job_root_source(const Job *job);

/* A sandbox for the builder, in /startdir, on the job's copy of `root`, with the work folders, makepkg's
 * configuration and environment, and no network. Change it as needed, then run it. */
Sandbox *job_sandbox(Job *job, const Root *root, GError **error);

/* Opens the network: the outside only, unless the job has the host's own. */
void job_sandbox_connect(const Job *job, Sandbox *sandbox);

/* Runs a command after /etc/profile, from which ROCm's packages extend PATH. Returns as sandbox_run(). */
int job_run(const Sandbox *sandbox, const char *const *prefix, const char *const *command, Reporter *reporter,
	    GError **error);

/* The prefix that runs makepkg. libalpm has seen to the dependencies. */
#define JOB_MAKEPKG STRINGS("makepkg", "--nodeps", "--noconfirm")

/* Appends the definition of a bash array. */
void job_append_array(GString *script, const char *name, char **items);

/* Makes job->twins serve `root`, if the job can have any. */
bool job_prepare_twins(Job *job, const Root *root, GError **error);

/* The packages to check and test, as an object of names and paths: those that the job built, or those of
 * its `packages` input. */
json_t *job_packages(const Job *job);

/* This machine, as record_host() has it. */
json_t *job_describe_host(void);

/* Where a job_sandbox() has the request's `hooks` tree. Hooks are its executable files STAGE.d/NN-name. They
 * run as the builder: post-patch in /startdir, and pre- and post- prepare, build, check and package in
 * $srcdir. */
#define HOOKS_FOLDER SANDBOX_RUN "/hooks"

/* The folders of the work folder that every job_sandbox() has at its top. */
#define JOB_WORK_FOLDERS STRINGS("build", "startdir", "srcdest", "pkgdest", "logdest")

/* Makes an empty folder of that name in the work folder, owned by the builder, and returns its path. */
char *job_make_work_folder(const Job *job, const char *name, GError **error);

/* Copies an open file among those that go back to the driver, and returns a new {name, sha256, size} for
 * the record's `artifacts` or `attachments`. An attachment's name is record_file_name(record, suffix). */
json_t *job_keep_file(const Job *job, int fd, const char *name, GError **error);
