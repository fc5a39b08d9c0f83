/* What differs between two jobs. */
#pragma once

#include "base/document.h"

/* {"kind", "name", "old", "new"} for each difference; a side that lacks the thing has null. The kinds are
 * outcome, recipe, patch, sources, packages, flags, environment, options, profile, hooks, host and results.
 */
json_t *compare_records(const json_t *old, const json_t *new);

/* Those of the changes that are among a build's inputs. */
json_t *compare_inputs_only(const json_t *changes);
