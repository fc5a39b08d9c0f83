/* What a driver will download for one job. A host writes the job's errands, and must not choose what the
 * driver reads or connects to. So they can only name the profiles that were sent, and servers that the recipe
 * names. */
#pragma once

#include "model/profile.h"

/* The profiles of `request` have their real mirrors, and its files are in the store. */
json_t *permit_new(const json_t *request);

/* Adds the servers that a file's text names. */
void permit_add_servers(json_t *permit, const char *text);

/* Its profile for that architecture. */
Profile *permit_profile(const json_t *permit, const char *arch, GError **error);

/* Whether the URL lies under a mirror or an archive of those profiles. */
bool permit_has_mirror_of(const json_t *permit, const char *url);

/* Refuses a URL whose server none of the job's files names. */
bool permit_check_source(const json_t *permit, const char *url, GError **error);
