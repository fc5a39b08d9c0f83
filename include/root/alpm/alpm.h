/* All use of libalpm. It keeps state in the process and changes its folder, umask and signal handlers, so
 * each handle lives in a child of its own. Packages are objects as in a record's `installed`. */
#pragma once

#include <alpm.h>

#include "model/profile.h"
#include "root/root.h"

/* The repositories of one resolution, in order of rank, with their databases in a private folder. */
typedef struct {
	const RootSource *source;
	char *folder;  /* libalpm's dbpath */
	char *keyring; /* its gpgdir; NULL if the profile has no pacman repositories */
	json_t *list;  /* {name, servers[], siglevel[]} */
} Repositories;

/* Brings the profile's databases up to date, trying each server in turn. With `refresh` they are fetched
 * even if they seem unchanged. */
Repositories *repositories_open(const RootSource *source, bool refresh, GError **error);
void repositories_free(Repositories *repositories);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Repositories, repositories_free)

/* The path of the database of that name. */
char *repositories_database(const Repositories *repositories, const char *name);

/* Adds an unsigned database, below the others, or replaces the one of that name. */
bool repositories_add(Repositories *repositories, const char *name, const char *database, GError **error);

/* The dependencies, of `names` and of all that they pull in, that no repository satisfies. */
GStrv resolve_unsatisfied(const Repositories *repositories, const char *const *names, GError **error);

/* Those of `names` that the source's `install`, or a repository other than stage 0, satisfies. */
GStrv resolve_outside_stage0(const Repositories *repositories, const char *const *names, GError **error);

/* Every package that an empty root needs for `names` and the source's `install`, in the order of
 * installation. Among providers, one of `preferred` wins. A package may carry its `signature`. */
json_t *resolve_packages(const Repositories *repositories, const char *const *names, const json_t *preferred,
			 GError **error);

/* Checks stored packages against the SigLevel of their repositories. What passed once is not read again. */
bool signatures_check(const Repositories *repositories, const json_t *packages, GError **error);

/* What one layer does to the root below it. */
typedef struct {
	const json_t *install;
	const json_t *enter;  /* packages whose files are there already; only their metadata is read */
	const json_t *remove; /* if installing has not replaced them */
	bool files_only;      /* no database entry, scriptlet or hook */
	const json_t *used; /* by the root's scripts, if `install` is to be swapped in without running any */
	const json_t *replaced; /* the versions that it is swapped for, whose files must be there too */
} Installation;

/* Where the sandbox must have each package's file, named by its digest. */
#define INSTALL_PACKAGES SANDBOX_RUN "/packages"
/* With `enter`, where it must have the root that this one adds to, if there is one. */
#define INSTALL_PARENT SANDBOX_RUN "/parent"

/* Does it, as the sandbox's root. Returns {warnings[], used}; root/alpm/witness.h describes the second. */
json_t *install_packages(const Sandbox *sandbox, const Installation *installation, Reporter *reporter,
			 GError **error);

/* For the children. They end when their work does, so they release nothing. */

/* A handle that verifies no signature unless a database or a call asks for it. */
alpm_handle_t *handle_open(const char *root, const char *dbpath, const char *keyring, GError **error);

/* libalpm's flags for pacman-conf's SigLevel words. */
int handle_siglevel(const json_t *words);

#define CONFLICT_ADVICE "Drop one of them from the dependencies, for example in the port's patch."

/* Reports why alpm_trans_prepare() or alpm_trans_commit() failed. Returns false. */
bool handle_transaction_error(alpm_handle_t *handle, alpm_list_t *details, GError **error);

/* The keys that a profile trusts for its repositories. */

/* A private gpgdir for libalpm with the profile's keyrings in it, made once and cached. Its last path
 * component is a digest of those keys. Without a Keyring setting it is empty, so every signature fails. */
char *keyring_prepare(const Profile *profile, GError **error);
