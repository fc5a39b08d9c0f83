/* The files of a list of packages, in the store. */
#pragma once

#include "base/error.h"
#include "model/items.h"
#include "root/root.h"

/* The profile's repository that a package came from, or NULL. Borrowed. */
const json_t *packages_repository(const Profile *profile, const json_t *package);

/* The package's URLs on that repository's servers, each followed by `suffix`. */
GStrv packages_urls(const Profile *profile, const json_t *package, const char *suffix);

/* A package file's URLs on the profile's Archive servers. */
GStrv packages_archive_urls(const Profile *profile, const char *file);

/* Downloads those that the store lacks. With `verify`, stored ones are hashed first and fetched again if
 * corrupt. A package that cannot be had is ERROR_HOST. */
bool packages_fetch(const RootSource *source, const json_t *packages, bool verify, GError **error);

/* A package as an item of an errand, without what differs from root to root. */
json_t *packages_errand_item(const Package *package);

typedef enum {
	BY_NAME,
	BY_DIGEST,
} PackageMatch;

/* Those of `packages` that match none of `others`. */
json_t *packages_without(const json_t *packages, const json_t *others, PackageMatch match);

/* Whether it came from -I or the local repository, so that no server has it. */
bool packages_is_users_own(const json_t *package);

/* The tree of what a request installs with -I. A replay or a resumed build has pinned packages in place of -I
 * and the local repository, and those that came from either are in it too. */
json_t *packages_given(const json_t *request);

/* Writes a package that libalpm reads as the original, with the same list of files but none of their data. */
bool metadata_extract(const char *package, const char *output, GError **error);
