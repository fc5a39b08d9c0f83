/* The GPU test on another host than the build's, which a request names in its option `gpu_host`. Hosts do
 * not talk to each other, so the driver takes the packages there, as a job with the action "gpu-test". */
#pragma once

#include "driver/host/connection.h"
#include "model/profile.h"

/* Before a build: checks that the host of that name answers, and has the profile's architecture. */
bool gpu_host_check(const char *name, const Profile *profile, GError **error);

/* If the record's build is good and left its test to another host, runs it on the packages in `output` and
 * puts the outcome into the record. `name` is that host as the job's note has it, or NULL. Repeating this
 * follows the same test, or starts one anew in place of one that came to no verdict; until then that is an
 * error. */
bool gpu_host_test(json_t *record, const char *name, const char *output, Reporter *reporter, GError **error);
