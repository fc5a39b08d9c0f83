/* Decides which recipes the repositories already hold, and plans the others. */
#include <alpm.h>

#include "driver/survey.h"
#include "recipe/plan.h"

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
	return package_set_closure(local_repo_packages(repo), survey->upstream, dependencies);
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
				    build ? document_text(build, "stamp") : package->sha256);
	}
	return stamps;
}

/* One run orders its builds as well as can be. Without that exception, recipes that need each other would
 * take turns at being stale for ever. */
static bool dependency_has_changed(const Survey *survey, const LocalRepo *repo, const Recipe *recipe,
				   const json_t *build)
{
	bool nocheck = survey->nocheck || document_flag(build, "nocheck");
	g_autoptr(GPtrArray) packages = survey_local_packages(survey, repo, recipe, nocheck, false);
	g_autoptr(json_t) stamps = survey_stamps(repo, srcinfo_pkgbase(recipe->srcinfo), packages);
	const char *pkgbase;
	json_t *stamp;

	json_object_foreach(stamps, pkgbase, stamp)
		if (!json_equal(stamp, json_object_get(json_object_get(build, "against"), pkgbase)) &&
		    !json_equal(json_object_get(build, "run"),
				json_object_get(held_build(repo, pkgbase), "run")))
			return true;
	return false;
}

static bool holds_version(const PackageSet *set, const Recipe *recipe)
{
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);
	g_autofree char *version = srcinfo_version(recipe->srcinfo);

	for (char **pkgname = pkgnames; *pkgname; pkgname++) {
		const RepoPackage *package = package_set_find(set, *pkgname);

		if (!package || alpm_pkg_vercmp(package->version, version) < 0)
			return false;
	}
	return true;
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

static RecipeState find_state(const Survey *survey, const LocalRepo *repo, const Recipe *recipe)
{
	const json_t *build = repo ? local_repo_build(repo, srcinfo_pkgbase(recipe->srcinfo)) : NULL;

	if (recipe->fault)
		return RECIPE_WANTED;
	if (build && recipe->inputs) {
		if (!local_repo_holds_build(repo, build) ||
		    !g_str_equal(document_text(build, "inputs"), recipe->inputs) ||
		    dependency_has_changed(survey, repo, recipe, build))
			return RECIPE_WANTED;
		return document_flag(build, "nocheck") ? RECIPE_UNCHECKED : RECIPE_CURRENT;
	}
	if (repo && holds_any(local_repo_packages(repo), recipe))
		return holds_version(local_repo_packages(repo), recipe) ? RECIPE_HELD : RECIPE_WANTED;
	return !survey->upstream_is_stage0 && holds_version(survey->upstream, recipe) ? RECIPE_HELD
										      : RECIPE_WANTED;
}

static void add_packages(Plan *plan, const PackageSet *set, bool is_local)
{
	const GPtrArray *packages = package_set_list(set);

	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];

		plan_add_package(plan, is_local, package->name, package->version,
				 (const char *const *)package->provides,
				 (const char *const *)package->depends);
	}
}

json_t *survey_plan(const Survey *survey, const LocalRepo *repo, bool rebuild)
{
	g_autoptr(Plan) plan = plan_new(survey->arch, survey->nocheck);

	for (guint i = 0; i < survey->recipes->len; i++) {
		const Recipe *recipe = survey->recipes->pdata[i];

		plan_add_recipe(plan, recipe->srcinfo,
				rebuild ? RECIPE_WANTED : find_state(survey, repo, recipe));
	}
	add_packages(plan, survey->given, true);
	if (repo)
		add_packages(plan, local_repo_packages(repo), true);
	add_packages(plan, survey->upstream, false);
	return plan_solve(plan);
}
