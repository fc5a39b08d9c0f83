/* A job's first process. It holds the job's lock, writes its log, and runs the stages in a worker that it
 * can kill, so that whatever happens to the worker the job gets a sealed record. */
#pragma once

#include "base/document.h"

/* Runs a submitted job to its end. With `detach` it returns as soon as a child has taken the job over. */
bool supervisor_run(const char *id, bool detach, GError **error);

/* Seals a record that has its outcome, with a diagnosis if it failed. */
bool supervisor_seal(json_t *record, GError **error);
