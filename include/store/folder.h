/* Folders in the store, as tar files. */
#pragma once

#include "base/error.h"

/* Stores the entry `name` of `parent` with all below it, and returns the digest. The same names, modes and
 * contents give the same file. No link is followed. */
char *store_add_folder(const char *parent, const char *name, GError **error);
