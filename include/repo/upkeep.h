/* Checking a repository, publishing it, and keeping it by hand. A `key` is as in signing.h, or NULL. */
#pragma once

#include "repo/backdrop.h"

#define REPO_CHECK_FILE "pkgferry-check.json"

/* The report of a check. pkgferry-formats(5) describes it. */
FLAG_FIELD(repo_report_is_ok, "ok");
TEXT_FIELD(repo_report_name, "repository");
INTEGER_FIELD(repo_report_count, "packages");
ARRAY_FIELD(repo_report_problems, "problems");
ARRAY_FIELD(repo_report_notes, "notes");
TEXT_FIELD(repo_finding_package, "package");
TEXT_FIELD(repo_finding_message, "message");

/* What the other commands have done: [{package, version}], and for a prune the names of files. */
FLAG_FIELD(repo_report_is_published, "published");
ARRAY_FIELD(repo_report_moved, "moved");
ARRAY_FIELD(repo_report_added, "added");
ARRAY_FIELD(repo_report_removed, "removed");
ARRAY_FIELD(repo_report_pruned, "pruned");
TEXT_FIELD(repo_item_package, "package");
TEXT_FIELD(repo_item_version, "version");
FLAG_FIELD(repo_item_is_debug, "debug");

/* Without a `backdrop`, the repository has to stand alone. The report is also left in the folder. */
json_t *repo_check(const char *folder, Backdrop *backdrop, GError **error);

/* Moves all packages of `from` into `to`, if the result passes the check. The report is also left in `from`.
 */
json_t *repo_publish(const char *from, const char *to, Backdrop *backdrop, const char *key, GError **error);

json_t *repo_add(const char *folder, const char *const *files, const char *key, GError **error);

/* Takes packages out of the database. A name that no package has is that of a pkgbase. */
json_t *repo_remove(const char *folder, const char *const *names, const char *key, GError **error);

/* Deletes the package files that the database does not list, but for the newest `keep` of each name. */
json_t *repo_prune(const char *folder, unsigned keep, bool is_dry_run, GError **error);
