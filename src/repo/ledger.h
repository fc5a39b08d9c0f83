/* What the package files of a repository hold, now and earlier, by their SHA-256. It is a file of JSON lines,
 * so that adding a package appends one. What it lacks is read from the package. */
#pragma once

#include "base/archives.h"
#include "base/field.h"
#include "repo/package_set.h"

TEXT_FIELD(line_sha256, "sha256");
TEXT_FIELD(line_pkgbase, "pkgbase");
ARRAY_FIELD(line_sonames, "sonames");  /* of its libraries in the loader's own folders */
ARRAY_FIELD(line_private, "private");  /* of the others */
ARRAY_FIELD(line_needs, "needs");      /* without those that it has itself */
TEXT_FIELD(line_verified, "verified"); /* the state of its file and signature when they last passed a check */

/* Makes a line from the members of the package at `path`. */
typedef struct LibraryScan LibraryScan;
LibraryScan *library_scan_new(const char *path);
bool library_scan_add(LibraryScan *scan, ArchiveReader *archive, ArchiveEntry *member, GError **error);
json_t *library_scan_finish(LibraryScan *scan, const RepoPackage *package);
void library_scan_free(LibraryScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LibraryScan, library_scan_free)

/* Whether the loader finds a package's file at that path unaided. */
bool library_is_public(const char *path);

/* Adds a folder's lines to `ledger`, which is {sha256: line}. */
void ledger_load(json_t *ledger, const char *folder);

/* Whether the folder has a line for the package. Cheaper than loading them. */
bool ledger_has(const RepoPackage *package);

/* A later line amends an earlier one. A folder that is read-only goes without. */
void ledger_append(const char *folder, const json_t *line);

/* Replaces a folder's lines by those of `ledger`. */
bool ledger_save(json_t *ledger, const char *folder, GError **error);

/* The package's line, which is made if need be. NULL if its file cannot be read. Borrowed. */
json_t *ledger_line(json_t *ledger, const RepoPackage *package);

bool strings_hold(const json_t *strings, const char *text);
