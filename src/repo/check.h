/* A check under way. */
#pragma once

#include "repo/listing.h"
#include "repo/upkeep.h"

typedef struct {
	Listing *listing;   /* the backdrop's packages are added behind its own */
	guint count;	    /* of its own */
	Backdrop *backdrop; /* or NULL */
	const char *name;   /* of the repository */
	json_t *ledger, *report;

	/* Packages that passed before and have not been touched since are then not read again. */
	bool is_for_publishing;
} Check;

/* NOLINTBEGIN(bugprone-macro-parentheses): `package` is a name that it declares */
#define check_each(package, check)                                                                           \
	for (guint package##_index = 0, package##_more = 1; package##_more; package##_more = 0)              \
		for (const RepoPackage *package;                                                             \
		     package##_index < (check)->count &&                                                     \
		     ((package) = package_set_list((check)->listing->packages)->pdata[package##_index]);     \
		     package##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

void check_clear(Check *check);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Check, check_clear)

/* Fills in `report`. An error is one that kept it from checking. */
bool check_run(Check *check, GError **error);

/* Settles "ok", and leaves the report in the folder if that can be written. */
void check_conclude(const Check *check, const char *folder);

/* Without a `package`, it is about the database `name`. Returns the finding, borrowed. */
json_t *check_add(json_t *findings, const RepoPackage *package, const char *kind, const char *name,
		  const char *format, ...) G_GNUC_PRINTF(5, 6);
#define check_problem(check, ...) check_add(repo_report_problems((check)->report), __VA_ARGS__)
#define check_note(check, ...) check_add(repo_report_notes((check)->report), __VA_ARGS__)

/* The folder has a database. Returns its path. */
char *repo_db_require(const char *folder, GError **error);

/* check_contents.c */
void check_stored_files(Check *check);
bool check_file_conflicts(Check *check, GError **error);

/* check_needs.c */
bool check_needs(Check *check, GError **error);

/* Whether pacman refuses to install both. */
bool packages_conflict(const RepoPackage *left, const RepoPackage *right);
