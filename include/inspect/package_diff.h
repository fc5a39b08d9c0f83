#pragma once

#include "base/document.h"

/* The files in which two packages differ: {"path", "change"}, where the change is "added", "removed",
 * "content" or "metadata" (mode, owner or time). */
json_t *package_diff(const char *old, const char *new, GError **error);

/* The text of a small file in a package, such as ".BUILDINFO". */
char *package_read_member(const char *path, const char *member, size_t limit, GError **error);
