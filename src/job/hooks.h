/* Hooks are the executable files STAGE.d/NN-name of the request's `hooks` tree. They run in the sandbox, as
 * the builder: post-patch in /startdir, and pre- and post- prepare, build, check and package in $srcdir. */
#pragma once

#include "job/job.h"

/* Where a job_sandbox() has that tree. */
#define HOOKS_FOLDER SANDBOX_RUN "/hooks"

/* Puts the tree into the work folder. */
bool hooks_unpack(const Job *job, GError **error);

/* Mounts it, and appends to a makepkg.conf what makes makepkg run the hooks around the recipe's functions. */
void hooks_add(const Job *job, Sandbox *sandbox, GString *makepkg_conf);

/* Runs the hooks of a stage that is outside makepkg. */
bool hooks_run(const Job *job, const Sandbox *sandbox, const char *stage, GError **error);
