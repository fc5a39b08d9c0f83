/* A pacman repository in a folder on the driver, as repo-add would make it. Beside the database,
 * pkgferry-repo.json remembers how each pkgbase was built. Any number of processes and threads may read and
 * add at once. pkgferry-formats(5) describes the files. */
#pragma once

#include "base/field.h"
#include "repo/package_set.h"

enum {
	LOCAL_REPO_FORMAT = 2
};

typedef struct LocalRepo LocalRepo;

/* Reads the repository; a folder that does not exist or has no database is an empty one. One that holds
 * packages for another architecture than `arch` is bad input. Writers wait until it is closed. */
LocalRepo *local_repo_open(const char *folder, const char *arch, GError **error);
void local_repo_close(LocalRepo *repo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LocalRepo, local_repo_close)

/* The libraries that a pkgbase no longer has, and that packages still need: a new array of these. `upstream`
 * has the profile's packages, which ours may have hidden, or is NULL. */
json_t *local_repo_dropped_sonames(const LocalRepo *repo, const PackageSet *upstream);
TEXT_FIELD(dropped_soname, "soname");
TEXT_FIELD(dropped_pkgbase, "pkgbase");
ARRAY_FIELD(dropped_needed_by, "needed_by"); /* names of packages */
#define DROPPED_SONAME_FORMAT "%s no longer has %s, which is needed by %s"

/* The packages whose files are there, and behind them those of the repositories that it has published to.
 * Borrowed, like all that follows. */
const PackageSet *local_repo_packages(const LocalRepo *repo);

/* {pkgbase: path} for those among them whose size shows that they are corrupt. */
json_t *local_repo_corrupt(const LocalRepo *repo);

/* Puts these RepoPackages into the store, checked against the database, and returns a request's `repository`
 * tree that has them alone. The same packages in the same order give the same tree. */
json_t *local_repo_export(const LocalRepo *repo, const GPtrArray *packages, GError **error);

/* The same tree for package files in the store, [{path, sha256}]. Of two packages of one name, the later
 * counts. */
json_t *local_repo_from_files(const json_t *files, GError **error);

/* The metadata of a package file anywhere. */
RepoPackage *local_repo_read_package(const char *path, GError **error);

/* What local_repo_add() was told about the pkgbase, or NULL if pkgferry never added it. */
const json_t *local_repo_build(const LocalRepo *repo, const char *pkgbase);

/* Whether the packages of that build are all still there. */
bool local_repo_holds_build(const LocalRepo *repo, const json_t *build);

/* What local_repo_note_usage() was last told about the pkgbase, or NULL. */
const json_t *local_repo_usage(const LocalRepo *repo, const char *pkgbase);

/* Names the --rebuild that has yet to reach the pkgbase, or is NULL. */
const char *local_repo_rebuild_mark(const LocalRepo *repo, const char *pkgbase);

/* The file of one of its packages. */
char *local_repo_path(const LocalRepo *repo, const RepoPackage *package);

/* The versions of the signed files of that pkgbase and of those names, also ones that the database has
 * dropped: a sorted array. A signed package is a published one, so no build may take its version again. */
json_t *local_repo_published(LocalRepo *repo, const char *pkgbase, const char *const *pkgnames);

/* Whether the folder has a database, and whether that has a signature. */
bool local_repo_exists(const char *folder);
bool local_repo_is_signed(const char *folder);

/* For a writer without a key: fails if the database is signed. */
bool local_repo_refuse_unsigned(const char *folder, GError **error);

/* For an unsigned build: fails if the package file that it would succeed is signed. */
bool local_repo_refuse_unsigned_successor(const char *package, GError **error);

/* A name that no other repository has had, not even in that folder. It makes the folder if need be. */
char *local_repo_identity(const char *folder, GError **error);

/* Copies in the packages of one build, in place of the entries of that pkgbase and of those names, and
 * remembers the object `build` with "packages": {name: sha256} added. A reader sees the database from before
 * or after. If this is cut short, local_repo_holds_build() is false.
 *
 * With a `key`, packages and database are signed. Only a signed and newer package takes the place of a signed
 * one, and no signed file is replaced. */
bool local_repo_add(const char *folder, const char *pkgbase, const char *const *files, json_t *build,
		    const char *key, GError **error);

/* Signs the database, and its unsigned packages but for those whose pkgbase is a key of `spared`. */
bool local_repo_sign(const char *folder, const char *key, const json_t *spared, GError **error);

/* Takes {pkgbase: usage}, an object that a failed build has too. */
bool local_repo_note_usage(const char *folder, json_t *usages, GError **error);

/* Takes {pkgbase: mark}, in which null removes one. */
bool local_repo_note_rebuilds(const char *folder, json_t *marks, GError **error);

/* Takes {pkgbase: {job, ...}}, and adds those fields to each build that is still that job's. */
bool local_repo_amend_builds(const char *folder, json_t *amendments, GError **error);
