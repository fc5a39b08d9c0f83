/* The page's rows: jobs and a plan, gathered by package. */
#pragma once

#include "base/document.h"

/* Reads what `plan --json` or a farm wrote. */
json_t *packages_load_plan(const char *path, GError **error);

/* Adds these lists to the page's data. `plan` may be NULL; it adds the recipes that have no record.
 *
 * packages[]{name, profile, version, pkgnames[], needs[], others[], jobs[], plan, regression} has a row for
 * each pkgbase and profile, in the order of the names. `needs` has indexes of rows, and `others` the
 * dependencies that no row provides. `plan` is {state, version, reason}.
 *
 * obstacles[] has the plan's missing dependencies as {dependency, offered, needed_by[], blocks[]} and its
 * cycles as {edges[], blocks[]}. `blocks` has indexes of rows.
 *
 * unreadable[]{path, message} is the plan's. */
void packages_describe(json_t *data, const GPtrArray *summaries, const json_t *plan);
