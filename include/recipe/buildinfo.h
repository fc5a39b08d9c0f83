/* .BUILDINFO, in which makepkg says how it built a package. */
#pragma once

#include "base/field.h"

enum {
	BUILDINFO_FORMAT = 2,
	BUILDINFO_SIZE_LIMIT = 4 << 20,
};

/* An object of the file's keys, with `installed` as an array of {name, version, arch}. A file that lacks what
 * a rebuild needs, or is of a newer format, is bad input. */
json_t *buildinfo_parse(const char *text, GError **error);
ARRAY_FIELD(buildinfo_installed, "installed");
