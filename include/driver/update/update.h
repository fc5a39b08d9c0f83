/* Follows a port's upstream: what has changed there, and the recipes for it. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"
#include "repo/lag.h"

/* All is borrowed, and the folders may be NULL. */
typedef struct {
	const Profile *profile, *upstream;
	const char *local_repo, *ports;
	const char *fetch;	     /* the folder of recipes */
	const char *const *pkgbases; /* if there are any, only these are listed and fetched */
} UpdateSettings;

/* Returns the document of repo/lag.h, and leaves it in the local repository. A recipe that cannot be fetched
 * is noted there, and is no error. */
json_t *update_run(const UpdateSettings *settings, Reporter *reporter, GError **error);
