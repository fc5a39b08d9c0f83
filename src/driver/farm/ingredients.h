/* What a build is made of, as far as the driver can change it. Comparing what a job used with what the next
 * would be sent says whether the job's packages are stale, and why.
 *
 *   version                    the recipe's
 *   files{path: digest}        the recipe, with its port laid over it
 *   sources{name: digest}      the files among its sources
 *   profile, hooks, install    a digest each
 *   options{key: text}         those that bear on the packages
 *   needs_gpu                  of a request: its GPU test must pass
 *
 * A record adds `read`, the files and folders of the recipe that makepkg opened; `local`, the names of the
 * local repository's packages in its root; and `gpu_passed`. */
#pragma once

#include "base/field.h"

ARRAY_FIELD(ingredients_local, "local");

json_t *ingredients_of_request(const json_t *request, const char *version);
json_t *ingredients_of_record(const json_t *record);

/* Why a job that had the ingredients `used` is stale for this request, whose own are `now` and whose recipe
 * is in `folder`; or NULL. */
char *ingredients_change(const json_t *used, const json_t *now, const json_t *request, const char *folder);
