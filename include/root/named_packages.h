/* The packages that a .BUILDINFO names by version alone. */
#pragma once

#include "root/root.h"

/* Finds each {name, version, arch} among the source's `install`, in its repositories or on the profile's
 * Archive servers, and checks it by the profile's SigLevel. Returns a list like a record's `installed`, whose
 * files are in the store. All that cannot be had are named in one ERROR_HOST, unless `allow_drift`, which
 * takes the present versions in their place. */
json_t *named_packages_provide(const RootSource *source, const json_t *named, bool allow_drift,
			       GError **error);
