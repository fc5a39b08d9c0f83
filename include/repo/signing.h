/* Signs files with gpg on the driver, so that no key travels. A key is as for gpg's --local-user, and "" is
 * its default one. */
#pragma once

#include "base/error.h"

/* $GPGKEY, as for makepkg. */
const char *signing_chosen_key(void);

/* Whether there is such a secret key. Better to learn that before a build than after it. */
bool signing_check_key(GError **error);

char *signature_path(const char *file);

/* Whether a signature lies beside the file. */
bool signature_exists(const char *file);

typedef enum {
	SIGNATURE_GOOD,
	SIGNATURE_BAD, /* of other content, of a revoked key, or no signature at all */
	SIGNATURE_UNKNOWN_KEY,
} SignatureVerdict;

/* What gpg says of the signature beside the file, with the user's keyring. */
SignatureVerdict signature_verify(const char *file);

/* Writes that signature, unless one is there that gpg does not find to be of other content. */
bool signing_ensure(const char *file, const char *key, GError **error);
