/* The GPU test on another host than the build's, which a request names in its option `gpu_host`. Hosts do
 * not talk to each other, so the driver takes the packages there, as a job with the action "gpu-test". */
#pragma once

#include "base/profile.h"
#include "driver/connection.h"

/* Before a build: checks that the host of that name answers, and has the profile's architecture. */
bool gpu_host_check(const char *name, const Profile *profile, GError **error);

/* Notes on this machine where a request's test is to run, if it names a host. The record will say so too,
 * but it comes from a host, which must not choose where the driver connects. */
bool gpu_host_expect(const json_t *request, GError **error);

/* If the record's build is good and left its test to such a host, runs it on the packages in `output` and
 * puts the outcome into the record. Repeating this follows the same job. Fails only if it was interrupted
 * or lost a link that had worked. */
bool gpu_host_test(json_t *record, const char *output, Reporter *reporter, GError **error);
