/* The packages of some repositories, each in front of the next, as they would be after publishing. */
#pragma once

#include "base/field.h"
#include "repo/database.h"

/* What has left a repository, in a small file of its own. */
ARRAY_FIELD(departures_public, "public");  /* the folders that it has published to, the latest first */
OBJECT_FIELD(departures_pruned, "pruned"); /* {file name: its SHA-256 if it was signed, or else null} */

json_t *departures_load(const char *folder, GError **error);
bool departures_save(const char *folder, json_t *departures, GError **error);

typedef struct {
	PackageSet *packages;
	GPtrArray *hidden;    /* RepoPackages that one in front has displaced */
	GPtrArray *folders;   /* interned, in order */
	GHashTable *versions; /* "pkgbase" and "pkgbase version" of the folders so far */
	bool checks_files;    /* leaves out a package whose file is missing, and fills `corrupt` */
	json_t *corrupt;      /* {pkgbase: the path of a package that has another size than is listed} */
} Listing;

Listing *listing_new(void);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

/* The RepoPackages of a folder's database, which may be absent. */
GPtrArray *listing_read(const char *folder, GError **error);

/* A package is displaced by one of its name, and by another version of its pkgbase. */
bool listing_add(Listing *listing, const char *folder, GError **error);

/* Adds the repositories that `folder` has published to, and theirs. */
bool listing_add_public(Listing *listing, const char *folder, GError **error);

/* The lines of all its folders. */
json_t *listing_ledger(const Listing *listing);

/* [{soname, pkgbase, needed_by[]}]: the libraries that a pkgbase no longer has, and that packages still need.
 */
json_t *listing_dropped_sonames(const Listing *listing, json_t *ledger, const PackageSet *upstream);
