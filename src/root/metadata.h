#pragma once

#include "base/error.h"

/* Writes a package that libalpm reads as the original, with the same list of files but none of their data. */
bool metadata_extract(const char *package, const char *output, GError **error);
