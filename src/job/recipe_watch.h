/* Learns which of the recipe's files a build really reads, so that a change in the others makes nothing
 * stale. */
#pragma once

#include "job/job.h"

/* Runs `stage`, and notes in the record's `recipe_read` the files that were opened meanwhile, and the folders
 * that were listed, as "folder/". The field is left out where that cannot be known. */
bool recipe_watch_during(Job *job, bool (*stage)(Job *job, GError **error), GError **error);
