/* The packages of one or more repositories, by name and by what they provide. */
#pragma once

#include "base/document.h"

typedef struct {
	char *name, *version;
	GStrv provides, depends;

	/* Only for one that was read from a database or a file. */
	char *base, *arch, *filename, *sha256;
	int64_t size;
	char *desc; /* its entry in the database */

	/* Only for one that was read from a folder's database. */
	const char *folder; /* interned */
	bool is_public;	    /* it is in a repository that the one that was opened has published to */
} RepoPackage;

void repo_package_free(RepoPackage *package);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RepoPackage, repo_package_free)

/* {name, version, provides[], depends[]}, and back. */
json_t *repo_package_to_json(const RepoPackage *package);
RepoPackage *repo_package_from_json(const json_t *object);

typedef struct PackageSet PackageSet;

PackageSet *package_set_new(void);
void package_set_free(PackageSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PackageSet, package_set_free)

/* Takes the package. The first of a name counts. */
void package_set_add(PackageSet *set, RepoPackage *package);

/* Borrowed, like all that follows. */
const GPtrArray *package_set_list(const PackageSet *set);
const RepoPackage *package_set_find(const PackageSet *set, const char *name);

/* The package of that name if it satisfies the dependency, else a provider, else NULL. */
const RepoPackage *package_set_satisfier(const PackageSet *set, const char *dependency);

/* All that satisfy it, in that order. The caller frees the array. */
GPtrArray *package_set_satisfiers(const PackageSet *set, const char *dependency);

/* The packages of `set` that installing `dependencies` (strings) brings in, sorted by name. What the set does
 * not satisfy is followed through `behind`, unless that is NULL. */
GPtrArray *package_set_closure(const PackageSet *set, const PackageSet *behind,
			       const GPtrArray *dependencies);
