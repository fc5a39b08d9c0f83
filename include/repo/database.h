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
	GString *files;	   /* NULL where no files database is written */
	json_t *libraries; /* with `files`: its line of the ledger */
} RepoEntry;

/* Parses a database's `desc` entry. NULL if it lacks a field or names a file outside the folder. */
RepoPackage *repo_package_parse(const char *desc);

/* The lines under a heading of its entry, such as "%CONFLICTS%". */
GStrv repo_package_values(const RepoPackage *package, const char *heading);

/* The file of one that was read from a folder's database. */
char *repo_package_path(const RepoPackage *package);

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

/* The package's name in a file's, or NULL if that is not NAME-PKGVER-PKGREL-ARCH.pkg.tar[.SUFFIX]. */
char *package_file_parse(const char *file, char **version);

/* The path of the folder's database archive, which need not exist yet. */
char *repo_db_locate(const char *folder, GError **error);

/* The RepoPackages of a database. */
GPtrArray *repo_db_read(const char *path, GError **error);

/* Takes a package's "name-version" and its paths, one a line, and may change them. */
typedef void (*FileListVisitor)(const char *package, char *paths, void *data);

/* The package's name in such a "name-version", or in a path below it. */
char *repo_db_entry_name(const char *entry);

/* Goes through a files database. */
bool repo_db_visit_files(const char *path, FileListVisitor visit, void *data, GError **error);

/* Writes to `to` the database `from` (NULL: none), without the packages whose names are in `removed` and with
 * `entries`. It may use threads, if there is a `from`. */
bool repo_db_rewrite(const char *from, const char *to, GHashTable *removed, const GPtrArray *entries,
		     bool with_files, GError **error);

/* NAME.db.tar.gz with `kind` in place of "db". */
char *repo_db_sibling(const char *database, const char *kind);

/* Its NAME. */
char *repo_db_name(const char *database);

/* Writes a new database of RepoPackages. */
bool repo_db_write(const GPtrArray *packages, const char *path, GError **error);

/* Keeps writers out. A folder that no writer has used has no lock, and may be read-only. */
bool repo_lock_for_reading(const char *folder, int *lock, GError **error);

/* The side file, or a new one. */
json_t *repo_notes_load(const char *folder, GError **error);
