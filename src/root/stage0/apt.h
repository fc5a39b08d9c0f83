/* apt-get with a state of its own. It takes only network settings and the mirror from the host's. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"
#include "root/stage0/index.h"

typedef struct Apt Apt;

/* The folder of a profile's package lists. Profiles with the same source share it. */
char *apt_folder(const Profile *profile);

/* A digest of the lists in that folder, or NULL if it has none. Needs no lock. */
char *apt_lists_digest(const char *folder);

/* Whether --offline puts the profile's mirror out of reach. */
bool apt_is_offline(const Profile *profile);

/* Waits for the folder's lock, and holds it until it is closed. */
Apt *apt_open(const Profile *profile, Reporter *reporter, GError **error);
void apt_close(Apt *apt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Apt, apt_close)

/* Fetches and verifies new lists. After a failure the old ones still serve. */
bool apt_update(Apt *apt, GError **error);

DebianIndex *apt_read_index(const Apt *apt, GError **error);

/* The packages that apt would install for `wanted` on a system that has only `assumed`. All three arrays
 * borrow DebianPackages from the index. */
GPtrArray *apt_resolve(Apt *apt, DebianIndex *index, const GPtrArray *wanted, const GPtrArray *assumed,
		       GError **error);

/* Where downloads go. It is removed with the handle, or by the next one. */
const char *apt_downloads(const Apt *apt);

/* Downloads and verifies packages. Forked children may call this side by side. */
bool apt_download(const Apt *apt, const GPtrArray *packages, GError **error);
char *apt_download_path(const Apt *apt, const DebianPackage *package);
