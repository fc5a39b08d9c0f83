/* A recipe's git checkout, brought to a released version as `pkgctl repo clone` and `switch` do. */
#pragma once

#include "repo/lag.h"

/* Where clones are made, in the folder of recipes. One is renamed when it is whole. */
#define CHECKOUT_INCOMING ".pkgferry-incoming"

/* `base` is the URL that all the recipes' repositories are under. */
char *checkout_url(const char *base, const char *pkgbase);

/* Brings `folder`/`pkgbase` to the tag of `version`. With FETCH_KEPT and FETCH_FAILED, `why` is set and the
 * files are as they were. `folder` is absolute. */
FetchStatus checkout_update(const char *folder, const char *pkgbase, const char *url, const char *version,
			    GError **why);
