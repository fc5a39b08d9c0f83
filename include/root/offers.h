/* What a profile's repositories could install, without installing it. */
#pragma once

#include "model/profile.h"

/* The packages that satisfy these dependencies or bear their names, and all that those need, as
 * [{name, version, provides[], depends[]}]. Stage 0 lists only the names asked for, without their needs. */
json_t *offers_find(const Profile *profile, const char *const *dependencies, GError **error);
