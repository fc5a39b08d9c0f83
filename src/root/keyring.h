/* The keys that a profile trusts for its repositories. */
#pragma once

#include "model/profile.h"

/* A private gpgdir for libalpm with the profile's keyrings in it, made once and cached. Its last path
 * component is a digest of those keys. Without a Keyring setting it is empty, so every signature fails. */
char *keyring_prepare(const Profile *profile, GError **error);
