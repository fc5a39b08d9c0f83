/* A port's patch, applied and written without a build host. */
#pragma once

#include "base/profile.h"
#include "recipe/patch.h"

/* Tries the port's patch on the recipe with the port laid over it, and changes nothing. `notes` gets a
 * line for each file that the patch does not simply fit. A port with no patch applies. */
PatchVerdict port_patch_check(const Profile *profile, const char *recipe, const char *port, GString *notes);

/* Applies it for real in `folder`, which holds that overlay. Hunks that do not fit go to FILE.rej. */
bool port_patch_apply(const Profile *profile, const char *port, const char *folder, PatchVerdict *verdict,
		      GString *notes, GError **error);

/* Appends a diff of one file, with the names that the profile's patches use. Either file may be absent. */
bool port_patch_diff(const Profile *profile, const char *name, const char *old_file, const char *new_file,
		     GString *patch, GError **error);
