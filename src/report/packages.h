/* The status page's packages: one for each pkgbase and profile. */
#pragma once

#include "base/document.h"

/* Checks that a file holds what `plan --json` prints. */
json_t *report_plan_load(const char *path, GError **error);

/* An array of {name, profile, version, pkgnames[], needs[], jobs[]} in the order of the names. `needs` has
 * indexes into the array, and `jobs` the latest summaries, shared. `plan` may be NULL; it adds the recipes
 * that have no record. */
json_t *report_packages(const GPtrArray *summaries, const json_t *plan);
