/* Puts new databases in the place of a repository's. */
#pragma once

#include "base/error.h"

/* `staged` is a folder in the repository's file system. It has the new archives under their final names, with
 * their signatures if `is_signed`. Readers see signed ones change all at once. */
bool switch_databases(const char *database, const char *staged, bool is_signed, GError **error);
