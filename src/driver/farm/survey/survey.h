/* What the driver knows about a set of recipes and about the repositories, and the plan that follows from it.
 */
#pragma once

#include "driver/farm/hosts.h"
#include "driver/request/build_request.h"
#include "recipe/srcinfo.h"
#include "repo/local_repo.h"

typedef struct {
	char *folder;
	Srcinfo *srcinfo;
	bool has_port; /* that changes more than its settings */

	/* These are NULL where the .SRCINFO file was trusted. */
	json_t *request;     /* to build it, but for the host and the local packages */
	json_t *ingredients; /* the request's */
	GError *fault;	     /* why it could not be read; `srcinfo` then has little but a name, or is NULL */
	json_t *recalled;    /* what its build used, if the repository's notes of format 1 do not say */
} Recipe;

typedef struct {
	char *arch;
	char *ports; /* or NULL */
	bool nocheck;
	bool tries_faulty; /* a recipe with a fault stays if it can be sent, to fail with a log */
	GPtrArray *recipes;
	GHashTable *by_pkgbase; /* filled by survey_index() */
	PackageSet *given;	/* with -I */
	PackageSet *upstream;	/* of the profile's repositories, as far as the recipes reach into them */
	bool upstream_is_stage0;
	json_t *explanations; /* by name, why stage 0 does not serve it */
	GStrv base;	      /* what every root has */
	GHashTable *blacklist;
	json_t *blacklisted, *unreadable; /* as in the plan */
	int status; /* the worst exit status among the recipes that a fault has left out */
} Survey;

/* `operands` are as for recipe_find_all(). `marker` is the file that a recipe has. The folder
 * `ports` (or NULL) is passed over, since a shell pattern may well match it. */
Survey *survey_new(const char *arch, bool nocheck, const char *const *operands, const char *marker,
		   const char *ports, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Whether the folder is no recipe, but holds some. */
bool survey_is_folder_of_recipes(const char *folder);

/* Takes each recipe's metadata from its .SRCINFO, or from its port's. Warns of ports that it cannot apply. */
bool survey_trust_srcinfo(Survey *survey, const char *patch_name, Reporter *reporter, GError **error);

/* Once all have their metadata or their fault. Leaves out the blacklisted ones, and those that no job could
 * be made for. Two recipes of one pkgbase are bad input. So is a fault that all of them have. */
bool survey_index(Survey *survey, GError **error);

/* Adds to `strings`, which frees them, what a build of the recipe installs. With `products`, also what its
 * packages need. */
void survey_add_dependencies(const Survey *survey, const Recipe *recipe, bool nocheck, bool products,
			     GPtrArray *strings);

/* The packages of the local repository that a build of the recipe installs. The array borrows them. */
GPtrArray *survey_local_packages(const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
				 bool nocheck, bool products);

/* {pkgbase: stamp} for those packages, but for those of `own_pkgbase`. A stamp names one build of a pkgbase.
 */
json_t *survey_stamps(const LocalRepo *repo, const char *own_pkgbase, const GPtrArray *packages);

/* Fills in `recalled`, and returns it as amendments for the repository. `output` may be NULL. */
json_t *survey_recall(Survey *survey, const LocalRepo *repo, const char *output);

/* What the repository's build of the recipe used, or NULL. Borrowed. */
const json_t *survey_used(const LocalRepo *repo, const Recipe *recipe);

/* {pkgbase: soname} for the recipes to build again because their packages need one of the `dropped` sonames.
 */
json_t *survey_relinks(const Survey *survey, const LocalRepo *repo, const json_t *dropped);

/* The plan's document. `repo` may be NULL. With `rebuild`, no recipe is left out. */
json_t *survey_plan(const Survey *survey, const LocalRepo *repo, bool rebuild);

/* The next two need hosts: a PKGBUILD is a program, and the repositories are the hosts' to reach. */

/* Makes each recipe's request and learns its metadata, port applied, through describe jobs on all FarmHosts
 * that can run them. The driver caches the answers. A recipe that cannot be sent, patched or read gets a
 * `fault`. `own_folders` are the local repository and the output folder, or NULL: they are no part of a
 * recipe that they lie in. */
bool survey_describe(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
		     const char *const own_folders[2], Reporter *reporter, GError **error);

/* Notes the packages of -I, and asks the first FarmHost that can tell what the profile's repositories offer
 * to the recipes and to the local repository's packages. `local_repo` may be NULL. */
bool survey_ask_repositories(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
			     const char *local_repo, Reporter *reporter, GError **error);
