/* How many processes a build runs at once. A host remembers each package's Need in needs/ in its state
 * folder, and a farm sends its own with the request. */
#pragma once

#include "job/job.h"
#include "model/need.h"

Need parallel_recall(const json_t *request);

/* Takes the record of a job that has ended. */
void parallel_remember(const json_t *record);

/* Notes the job's memory and -j in its record's host. */
void parallel_choose(Job *job);

void parallel_enter(const Job *job, Sandbox *sandbox);
