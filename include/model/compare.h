/* What differs between two jobs, or between any two objects. */
#pragma once

#include "base/field.h"

/* A list of changes has these for each. A side that lacks the thing is NULL. */
TEXT_FIELD(change_kind, "kind");
TEXT_FIELD(change_name, "name");
OPTIONAL_FIELD(change_old, "old");
OPTIONAL_FIELD(change_new, "new");

/* Appends a change for each key whose value differs between two objects, in the order of the keys. */
void changes_add(json_t *changes, const char *kind, json_t *old, json_t *new);

/* The kinds are outcome, recipe, patch, sources, packages, flags, environment, options, profile, hooks, host
 * and results. */
json_t *compare_records(const json_t *old, const json_t *new);

/* Those of the changes that are among a build's inputs. */
json_t *compare_inputs_only(const json_t *changes);
