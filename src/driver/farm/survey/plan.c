/* Decides which recipes the repositories already hold, and plans the others. */
#include <alpm.h>
#include <string.h>

#include "driver/farm/ingredients.h"
#include "driver/farm/plan/plan.h"
#include "driver/farm/publication.h"
#include "driver/farm/survey/survey.h"
#include "model/options.h"
#include "recipe/dependency.h"

static void add_values(GPtrArray *strings, const Survey *survey, const Recipe *recipe, const char *pkgname,
		       const char *key)
{
	g_autofree GStrv values = srcinfo_values(recipe->srcinfo, pkgname, key, survey->arch);

	for (char **value = values; *value; value++)
		g_ptr_array_add(strings, *value);
}

void survey_add_dependencies(const Survey *survey, const Recipe *recipe, bool nocheck, bool products,
			     GPtrArray *strings)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);

	add_values(strings, survey, recipe, NULL, "depends");
	add_values(strings, survey, recipe, NULL, "makedepends");
	if (!nocheck)
		add_values(strings, survey, recipe, NULL, "checkdepends");
	for (char **pkgname = pkgnames; products && *pkgname; pkgname++)
		add_values(strings, survey, recipe, *pkgname, "depends");
}

/* Whether its recipe no longer makes it, so that it leaves the repository with that recipe's next build. */
static bool is_dropped(const Survey *survey, const RepoPackage *package)
{
	const Recipe *recipe = package->base ? g_hash_table_lookup(survey->by_pkgbase, package->base) : NULL;

	if (!recipe || !recipe->ingredients || recipe->fault || g_str_has_suffix(package->name, "-debug"))
		return false;

	g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);
	return !g_strv_contains((const char *const *)pkgnames, package->name);
}

GPtrArray *survey_local_packages(const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
				 bool nocheck, bool products)
{
	g_autoptr(GPtrArray) dependencies = g_ptr_array_new_with_free_func(g_free);
	const GPtrArray *given = package_set_list(survey->given);

	survey_add_dependencies(survey, recipe, nocheck, products, dependencies);
	for (char **name = survey->base; *name; name++)
		g_ptr_array_add(dependencies, g_strdup(*name));
	for (guint i = 0; i < given->len; i++)
		for (char **name = ((RepoPackage *)given->pdata[i])->depends; *name; name++)
			g_ptr_array_add(dependencies, g_strdup(*name));
	GPtrArray *packages = package_set_closure(local_repo_packages(repo), survey->upstream, dependencies);
	for (guint i = packages->len; i-- > 0;)
		if (is_dropped(survey, packages->pdata[i]))
			g_ptr_array_remove_index(packages, i);
	return packages;
}

/* NULL if pkgferry did not add what the repository has of that pkgbase. */
static const json_t *held_build(const LocalRepo *repo, const char *pkgbase)
{
	const json_t *build = local_repo_build(repo, pkgbase);

	return local_repo_holds_build(repo, build) ? build : NULL;
}

json_t *survey_stamps(const LocalRepo *repo, const char *own_pkgbase, const GPtrArray *packages)
{
	json_t *stamps = json_object();

	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];

		if (json_object_get(stamps, package->base) || g_str_equal(package->base, own_pkgbase))
			continue;

		const json_t *build = held_build(repo, package->base);
		document_set_string(stamps, package->base,
				    build ? built_stamp(build) ?: "" : package->sha256);
	}
	return stamps;
}

static bool was_built_against(const LocalRepo *repo, const char *user, const char *used, GHashTable *seen)
{
	json_t *against = built_against(held_build(repo, user));
	const char *pkgbase;
	json_t *stamp;

	json_object_foreach(against, pkgbase, stamp)
		if (g_str_equal(pkgbase, used) ||
		    (g_hash_table_add(seen, (char *)pkgbase) && was_built_against(repo, pkgbase, used, seen)))
			return true;
	return false;
}

/* Recipes that need each other would take turns at being stale for ever. So among them, a build does not
 * count if the same run made it, or if it only followed its own dependencies. */
static bool closes_a_cycle(const LocalRepo *repo, const char *pkgbase, const char *dependency)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	const json_t *theirs = held_build(repo, dependency);

	return (built_is_unchanged(theirs) ||
		(built_run(theirs) &&
		 g_strcmp0(built_run(theirs), built_run(held_build(repo, pkgbase))) == 0)) &&
	       was_built_against(repo, dependency, pkgbase, seen);
}

static char *dependency_change(const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
			       const json_t *build)
{
	const char *own = srcinfo_pkgbase(recipe->srcinfo);
	bool nocheck = survey->nocheck || built_is_nocheck(build);
	g_autoptr(GPtrArray) packages = survey_local_packages(survey, repo, recipe, nocheck, false);
	g_autoptr(json_t) stamps = survey_stamps(repo, own, packages);
	g_auto(GStrv) installed = document_strings(ingredients_local(survey_used(repo, recipe)));
	const char *pkgbase;
	json_t *stamp;

	for (char **name = installed; *name; name++) {
		const RepoPackage *package = package_set_find(local_repo_packages(repo), *name);

		if (!package || is_dropped(survey, package))
			return g_strdup_printf("it was built with %s, which is gone", *name);
	}
	json_object_foreach(stamps, pkgbase, stamp)
		if (!json_equal(stamp, json_object_get(built_against(build), pkgbase)) &&
		    !closes_a_cycle(repo, own, pkgbase))
			return g_strdup_printf("it was not built against the repository's %s", pkgbase);
	return NULL;
}

static bool holds_version(const PackageSet *set, const Recipe *recipe, const char *arch)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);
	g_autofree char *version = srcinfo_version(recipe->srcinfo);
	bool has_any = false;

	for (char **pkgname = pkgnames; *pkgname; pkgname++) {
		const RepoPackage *package = package_set_find(set, *pkgname);

		if (!package && srcinfo_excludes(recipe->srcinfo, *pkgname, arch))
			continue;
		if (!package || alpm_pkg_vercmp(package->version, version) < 0)
			return false;
		has_any = true;
	}
	return has_any;
}

/* The repository's own name for one of the recipe's packages hides the profile's. */
static bool holds_any(const PackageSet *set, const Recipe *recipe)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);

	for (char **pkgname = pkgnames; *pkgname; pkgname++)
		if (package_set_find(set, *pkgname))
			return true;
	return false;
}

static char *find_staleness(const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
			    const json_t *build)
{
	if (!local_repo_holds_build(repo, build))
		return g_strdup("the repository no longer has all of its packages");
	return ingredients_change(survey_used(repo, recipe), recipe->ingredients, recipe->request,
				  recipe->folder)
		       ?: dependency_change(survey, repo, recipe, build);
}

/* For a recipe of which pkgferry has no build to compare. */
static const char *find_lack(const Survey *survey, const LocalRepo *repo, const Recipe *recipe)
{
	if (repo && holds_any(local_repo_packages(repo), recipe))
		return holds_version(local_repo_packages(repo), recipe, survey->arch)
			       ? NULL
			       : "the repository lacks this version";
	if (survey->upstream_is_stage0 || !holds_version(survey->upstream, recipe, survey->arch))
		return "no repository has this version";
	return recipe->has_port ? "the profile's package may lack what its port changes" : NULL;
}

/* A package that was added by hand may be ahead of the recipe, whose build would then be a step back. */
static bool is_ahead(const RepoPackage *package, const Recipe *recipe)
{
	g_autofree char *version = srcinfo_version(recipe->srcinfo);

	*strchrnul(version, '-') = '\0';
	return alpm_pkg_vercmp(package->version, version) > 0;
}

json_t *survey_relinks(const Survey *survey, const LocalRepo *repo, const json_t *dropped)
{
	json_t *relinks = json_object();

	document_each(loss, dropped) {
		document_each(name, dropped_needed_by(loss)) {
			const RepoPackage *package =
				package_set_find(local_repo_packages(repo), json_string_value(name));
			const Recipe *recipe = g_hash_table_lookup(survey->by_pkgbase, package->base);
			const json_t *build = held_build(repo, package->base);

			if (recipe && (build ? !json_object_get(built_outlived(build), dropped_soname(loss))
					     : !is_ahead(package, recipe)))
				document_set_string(relinks, package->base, dropped_soname(loss));
		}
	}
	return relinks;
}

/* A recipe that is wanted anyway is taken out of `relinks`. */
static void add_recipe(Plan *plan, const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
		       bool rebuild, json_t *relinks)
{
	const char *pkgbase = srcinfo_pkgbase(recipe->srcinfo);
	const json_t *build = repo && recipe->ingredients ? local_repo_build(repo, pkgbase) : NULL;
	RecipeState state = !build		      ? RECIPE_HELD
			    : built_is_nocheck(build) ? RECIPE_UNCHECKED
						      : RECIPE_CURRENT;
	g_autofree char *reason = NULL;

	if (recipe->fault)
		reason = g_strdup("it cannot be read");
	else if (rebuild || (repo && local_repo_rebuild_mark(repo, pkgbase)))
		reason = g_strdup("--rebuild asked for it");
	else if (repo && json_object_get(local_repo_corrupt(repo), pkgbase))
		reason = g_strdup("its package in the repository is corrupt");
	else
		reason = build ? find_staleness(survey, repo, recipe, build)
			       : g_strdup(find_lack(survey, repo, recipe));
	if (reason)
		json_object_del(relinks, pkgbase);
	else if (json_object_get(relinks, pkgbase))
		reason = g_strdup_printf("it needs %s, which the repository no longer has",
					 document_text(relinks, pkgbase));
	plan_add_recipe(plan, recipe->srcinfo, reason ? RECIPE_WANTED : state, reason);
	/* A profile's would make every recipe wait. */
	if (recipe->request && !option_is_from_profile(recipe->request, "gpu_test_depends")) {
		g_auto(Options) options = options_resolve(recipe->request);
		plan_add_test_depends(plan, (const char *const *)options.gpu_test_depends);
	}
}

static void add_packages(Plan *plan, const Survey *survey, const PackageSet *set, bool is_local)
{
	const GPtrArray *packages = package_set_list(set);

	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];

		if (set == survey->given || !is_dropped(survey, package))
			plan_add_package(plan, is_local, package->name, package->version,
					 (const char *const *)package->provides,
					 (const char *const *)package->depends);
	}
}

json_t *survey_plan(const Survey *survey, const LocalRepo *repo, bool rebuild)
{
	g_autoptr(Plan) plan = plan_new(survey->arch, survey->nocheck);
	json_t *dropped = repo ? local_repo_dropped_sonames(repo, survey->upstream) : json_array();
	g_autoptr(json_t) relinks = survey_relinks(survey, repo, dropped);

	for (guint i = 0; i < survey->recipes->len; i++)
		add_recipe(plan, survey, repo, survey->recipes->pdata[i], rebuild, relinks);
	plan_add_base(plan, (const char *const *)survey->base);
	add_packages(plan, survey, survey->given, true);
	if (repo)
		add_packages(plan, survey, local_repo_packages(repo), true);
	add_packages(plan, survey, survey->upstream, false);
	json_t *document = plan_solve(plan);
	document_each(cause, json_object_get(document, "missing_details")) {
		g_autofree char *name = dependency_name(document_text(cause, "dependency"));
		json_object_set(cause, "explanation", json_object_get(survey->explanations, name));
	}
	plan_unreadable_set(document, json_incref(survey->unreadable));
	plan_blacklisted_set(document, json_incref(survey->blacklisted));
	plan_dropped_sonames_set(document, dropped);
	document_each(entry, plan_steps(document))
		plan_entry_soname_set(entry, document_string(relinks, plan_entry_pkgbase(entry)));
	return document;
}
