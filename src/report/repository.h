/* What `update` and `repo check` have left in a local repository, cut down to what the page shows. */
#pragma once

#include "base/document.h"

/* {updated, profile, upstream, packages[]{pkgbase, state, version, upstream, blocks, fetch, patch, notes[]}}
 */
json_t *repository_lag(const char *path, GError **error);

/* {checked, repository, problems[], notes[]}; each of those is {package, pkgbase, kind, name,
 * message}. */
json_t *repository_problems(const char *path, GError **error);
