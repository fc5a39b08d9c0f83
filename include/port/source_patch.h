/* Teaching a PKGBUILD to apply one more patch to its sources. */
#pragma once

#include "base/error.h"

/* Adds the file `path` to the recipe's sources and to each of its checksum arrays, and has prepare() apply
 * it last, with -p1 in `folder`, which is relative to $srcdir and may be empty. `pkgver` in the folder's name
 * becomes $pkgver. */
bool source_patch_add(GString *pkgbuild, const char *path, const char *folder, const char *pkgver,
		      GError **error);
