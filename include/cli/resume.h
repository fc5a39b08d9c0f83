#pragma once

#include "cli/build_options.h"

/* `build --resume`: builds a recipe again in the root and the build tree that a failed job has left.
 * Returns the exit status. */
int resume_build(const BuildOptions *options, const char *id, GError **error);
