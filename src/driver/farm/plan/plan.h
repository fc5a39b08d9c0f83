/* The order in which to build a set of recipes. Add what there is, then solve once. Time and memory grow with
 * the number of dependencies. pkgferry-formats(5) describes the document. */
#pragma once

#include "base/field.h"
#include "recipe/srcinfo.h"

enum {
	PLAN_FORMAT = 1,
	/* How many of the causes that block its dependencies a recipe is listed under. */
	PLAN_INHERITED_CAUSES = 8,
};

typedef enum {
	RECIPE_WANTED,
	RECIPE_HELD,	  /* a repository has it */
	RECIPE_CURRENT,	  /* we built it; it is wanted again if something that it installs is */
	RECIPE_UNCHECKED, /* the same, but check() has yet to run */
} RecipeState;

typedef struct Plan Plan;

/* `arch` selects depends_ARCH and the like. With `nocheck`, checkdepends do not count. */
Plan *plan_new(const char *arch, bool nocheck);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Keeps no reference to `srcinfo`. Each pkgbase may come once. `reason` says why it is wanted, or is NULL. */
void plan_add_recipe(Plan *plan, const Srcinfo *srcinfo, RecipeState state, const char *reason);

/* What the GPU tests of the recipe that was added last install. Recipes that make it go first if they can. */
void plan_add_test_depends(Plan *plan, const char *const *depends);

/* What every root has, after the last plan_add_recipe(). Recipes that make some of it go first if they can.
 */
void plan_add_base(Plan *plan, const char *const *base);

/* Adds a package that a repository has, after the last plan_add_recipe(). Local ones come before the
 * profile's. */
void plan_add_package(Plan *plan, bool is_local, const char *name, const char *version,
		      const char *const *provides, const char *const *depends);

/* {"format", "arch",
 *  "steps": [{"pkgbase", "version", "nocheck", "recheck", "blocked", "reason", "after": [index]}],
 *  "held": [{"pkgbase", "version"}],
 *  "missing": [dependency], "missing_details": [{"dependency", "offered", "needed_by": [], "blocks": []}],
 *  "cycles": [[pkgbase]], "cycle_details": [{"edges": [{"from", "to", "kind", "dependency"}], "blocks": []}],
 *  "duplicates": [{"pkgname", "pkgbases": []}]} */
json_t *plan_solve(Plan *plan);

/* What the farm reads of that. */
ARRAY_FIELD(plan_twins, "twins"); /* outcomes of driver/twins/orders.h, maybe with plan_entry_after() */
ARRAY_FIELD(plan_steps, "steps");
ARRAY_FIELD(plan_held, "held");
ARRAY_FIELD(plan_cycles, "cycles");
ARRAY_FIELD(plan_duplicates, "duplicates");
ARRAY_FIELD(plan_dropped_sonames, "dropped_sonames"); /* as local_repo_dropped_sonames() lists them */
TEXT_FIELD(plan_entry_pkgbase, "pkgbase");
OPTIONAL_FIELD(plan_entry_reason, "reason");
FLAG_FIELD(plan_entry_is_nocheck, "nocheck");
FLAG_FIELD(plan_entry_is_recheck, "recheck");
FLAG_FIELD(plan_entry_is_blocked, "blocked");
ARRAY_FIELD(plan_entry_after, "after");
OPTIONAL_FIELD(plan_entry_soname, "soname"); /* the dropped one, if nothing else makes it stale */
TEXT_FIELD(plan_duplicate_pkgname, "pkgname");
ARRAY_FIELD(plan_duplicate_pkgbases, "pkgbases");

/* What the survey adds. */
ARRAY_FIELD(plan_unreadable, "unreadable");
TEXT_FIELD(plan_unreadable_path, "path");
TEXT_FIELD(plan_unreadable_message, "message");
ARRAY_FIELD(plan_blacklisted, "blacklisted");
TEXT_FIELD(plan_blacklisted_list, "list"); /* beside a pkgbase */
