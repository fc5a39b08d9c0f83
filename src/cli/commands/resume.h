#pragma once

#include "cli/build_options.h"

typedef struct {
	const char *job;
	const char *local_repo; /* or NULL */
	bool add_to_repo;	/* the user insists, though nobody has seen these packages build from clean */
} Resume;

/* `build --resume`: builds a recipe again in the root and the build tree that a failed job has left.
 * Returns the exit status. */
int resume_build(const BuildOptions *options, const Resume *resume, GError **error);
