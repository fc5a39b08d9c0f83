/* Signs packages with gpg on the driver, so that no key travels. $GPGKEY chooses the key, as for makepkg. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

/* Whether there is a secret key. Better to learn that before a build than after it. */
bool signing_check_key(GError **error);

/* Notes on this machine that a job's packages are to be signed. No host or record can ask for that. */
bool signing_expect(const char *id, GError **error);

/* Writes a .sig beside each package in `output`, if the job succeeded and that was noted. */
bool signing_finish(const json_t *record, const char *output, Reporter *reporter, GError **error);
