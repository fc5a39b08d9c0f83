/* What --offline says in place of a download. */
#pragma once

#include "base/error.h"

/* Adds a line to the list of what is missing. `*error` is unset, or was set by this function. Returns false.
 */
bool offline_lacks(GError **error, const char *kind, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Whether the URL names a file of this machine, so that reading it is no download. */
bool offline_allows(const char *url);

/* Removes the other URLs from the vector, and returns it. */
GStrv offline_keep_allowed(GStrv urls);
