/* Records, cut down to what the status page shows. A summary holds nothing of a job's environment.
 *
 *   job, name, profile, version, status, host, stage, finished, stage0, memory, gpu
 *   stages[]{name,seconds}, artifacts[]{name,size}, targets[], warnings[], record (the file's name)
 *   cause, text, line, hint    for a failure
 *   private                    {folder, log, order, arch, recipe}: for making the site, and not published
 */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

/* One summary for each job, newest first. A bad record that `inputs` names is an error. One that is found
 * in a folder is reported and counted in `skipped`. */
GPtrArray *summaries_collect(const char *const *inputs, Reporter *reporter, int *skipped, GError **error);
