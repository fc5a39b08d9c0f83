#pragma once

#include "model/profile.h"

/* A sentence on how to get newer keys for the profile. `unknown` is the fingerprint of one that it lacks, or
 * NULL. */
char *keyring_advice(const Profile *profile, const char *unknown);
