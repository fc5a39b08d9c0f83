/* One change of a repository: stage, lock, prepare, commit. Nothing shows before the commit, and pacman sees
 * the repository from before it or from after it. The rules for signed packages are enforced here. */
#pragma once

#include "base/files.h"
#include "repo/database.h"

typedef struct {
	const char *folder;
	const char *key;       /* NULL: nothing is signed */
	bool keeps_signatures; /* a package's own is kept even without a key */
	Scratch *scratch;
	GPtrArray *entries; /* the RepoEntries that come */

	/* Once it is locked. */
	Fd lock;
	char *database, *claim;
	GPtrArray *listed; /* the database's RepoPackages */
	GHashTable
		*removed; /* the names of the entries, and of the listed packages that are to go; borrowed */
} Update;

Update *update_new(const char *folder, const char *key, GError **error);
void update_free(Update *update);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Update, update_free)

/* Takes in a copy of a package file. Returns its entry, borrowed. */
const RepoEntry *update_stage(Update *update, const char *file, GError **error);

/* Keeps out other writers and repo-add, and reads the database. */
bool update_lock(Update *update, GError **error);

/* With a key, signs the packages that stay and are unsigned, but for the pkgbases that are keys of `spared`.
 */
bool update_sign_rest(Update *update, const json_t *spared, GError **error);

/* Writes and signs the new databases. */
bool update_prepare(Update *update, GError **error);
bool update_commit(Update *update, GError **error);

/* Lock and notes, for those who change only the notes. */
int repo_lock(const char *folder, GError **error);
bool repo_notes_save(const char *folder, json_t *notes, GError **error);
