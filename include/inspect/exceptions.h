/* Files that a check lets pass. An exception is a glob for a path within its package, in which '*' takes
 * slashes too, or GLOB@TARGET to excuse only the lack of that target. A bare processor stands for all of
 * its targets. A list may be NULL. */
#pragma once

#include "base/error.h"

bool exceptions_validate(const char *const *exceptions, GError **error);

/* A NULL `target` asks whether the file is excused altogether. */
bool exceptions_excuse(const char *const *exceptions, const char *path, const char *target);
