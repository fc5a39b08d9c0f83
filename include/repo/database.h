/* pacman's databases, and the other files of a local repository. */
#pragma once

#include "repo/local_repo.h"

#define LOCAL_REPOSITORY_DATABASE "local.db" /* in a request's `repository` tree */
#define LOCAL_REPO_LOCK "pkgferry-repo.lock"
#define LOCAL_REPO_NOTES "pkgferry-repo.json"

enum {
	LOCAL_REPO_TEXT_LIMIT = 8 * 1024 * 1024 /* of a .PKGINFO or a database's entry */
};

/* What a package file adds to the databases. */
typedef struct {
	RepoPackage *package;
	GString *files; /* NULL where no files database is written */
} RepoEntry;

/* Parses a database's `desc` entry. NULL if it lacks a field or names a file outside the folder. */
RepoPackage *repo_package_parse(const char *desc);

/* Turns a .PKGINFO into the fields of a `desc` entry. */
void repo_entry_translate(const char *pkginfo, GString *desc);

/* The entry for a package file with this .PKGINFO, or NULL if that is not valid. */
RepoPackage *repo_package_describe(const char *pkginfo, const char *filename, int64_t size,
				   const char *sha256);

/* Reads a package file, which the database is to call `filename`. Without `with_files` it stops at .PKGINFO.
 */
RepoEntry *repo_entry_read(const char *path, const char *filename, const char *sha256, bool with_files,
			   GError **error);
void repo_entry_free(RepoEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RepoEntry, repo_entry_free)

/* The path of the folder's database archive, which need not exist yet. */
char *repo_db_locate(const char *folder, GError **error);

/* The RepoPackages of a database. */
GPtrArray *repo_db_read(const char *path, GError **error);

/* Writes to `to` the database `from` (NULL: none), without the "name-version" folders in `removed` and with
 * `entries`. */
bool repo_db_rewrite(const char *from, const char *to, GHashTable *removed, const GPtrArray *entries,
		     bool with_files, GError **error);

/* Writes a new database of RepoPackages. */
bool repo_db_write(const GPtrArray *packages, const char *path, GError **error);

/* The side file, or a new one. */
json_t *repo_notes_load(const char *folder, GError **error);
