#include "driver/farm/survey/survey.h"

#include "driver/jobs/downloads.h"

static void add_depends(GPtrArray *dependencies, const PackageSet *set)
{
	const GPtrArray *packages = package_set_list(set);

	for (guint i = 0; i < packages->len; i++)
		for (char **name = ((RepoPackage *)packages->pdata[i])->depends; *name; name++)
			g_ptr_array_add(dependencies, g_strdup(*name));
}

static void warn_of_corruption(const Survey *survey, const LocalRepo *repo, Reporter *reporter)
{
	const char *pkgbase;
	json_t *path;

	json_object_foreach(local_repo_corrupt(repo), pkgbase, path)
		if (!g_hash_table_contains(survey->by_pkgbase, pkgbase))
			reporter_warn(
				reporter,
				"%s is corrupt: it has another size than the database lists; build %s again",
				json_string_value(path), pkgbase);
}

/* The recipes' own names are among them, to learn which versions the repositories hold. */
static json_t *list_dependencies(const Survey *survey, const char *local_repo, Reporter *reporter,
				 GError **error)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(LocalRepo) repo = local_repo ? local_repo_open(local_repo, survey->arch, error) : NULL;

	if (local_repo && !repo)
		return NULL;
	if (repo) {
		warn_of_corruption(survey, repo, reporter);
		add_depends(all, local_repo_packages(repo));
	}
	add_depends(all, survey->given);
	for (char **name = survey->base; *name; name++)
		g_ptr_array_add(all, g_strdup(*name));
	for (guint i = 0; i < survey->recipes->len; i++) {
		const Recipe *recipe = survey->recipes->pdata[i];
		g_auto(GStrv) pkgnames = srcinfo_pkgnames(recipe->srcinfo);

		survey_add_dependencies(survey, recipe, false, true, all);
		for (char **name = pkgnames; *name && !survey->upstream_is_stage0; name++)
			g_ptr_array_add(all, g_strdup(*name));
	}

	json_t *dependencies = json_array();
	for (guint i = 0; i < all->len; i++)
		if (g_hash_table_add(seen, all->pdata[i]))
			json_array_append_new(dependencies, document_new_string(all->pdata[i]));
	return dependencies;
}

static json_t *list_own_names(const Survey *survey)
{
	json_t *names = json_object();

	for (guint i = 0; i < survey->recipes->len; i++) {
		g_auto(GStrv) pkgnames = srcinfo_pkgnames(((Recipe *)survey->recipes->pdata[i])->srcinfo);

		for (char **name = pkgnames; *name; name++)
			json_object_set_new(names, *name, json_true());
	}
	return names;
}

static json_t *ask_any(const Survey *survey, const GPtrArray *hosts, const Profile *profile,
		       json_t *dependencies, GError **error)
{
	g_autoptr(json_t) own = list_own_names(survey);
	g_autoptr(GError) fault = NULL;

	for (guint i = 0; i < hosts->len && !error_is(fault, ERROR_INTERRUPTED); i++) {
		const FarmHost *host = hosts->pdata[i];

		if (host->place.is_lost)
			continue;
		g_clear_error(&fault);

		json_t *offers = downloads_ask_offers(host->host, profile, dependencies, own, &fault);
		if (offers)
			return offers;
	}
	g_propagate_error(error, g_steal_pointer(&fault));
	return NULL;
}

bool survey_ask_repositories(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
			     const char *local_repo, Reporter *reporter, GError **error)
{
	for (const char *const *file = settings->install; file && *file; file++) {
		RepoPackage *package = local_repo_read_package(*file, error);

		if (!package)
			return false;
		package_set_add(survey->given, package);
	}
	g_strfreev(survey->base);
	survey->base = profile_base(settings->profile);
	survey->upstream_is_stage0 = profile_is_stage0(settings->profile);
	reporter_step(reporter, "Looking at the repositories of %s...", settings->profile->name);

	g_autoptr(json_t) dependencies = list_dependencies(survey, local_repo, reporter, error);
	g_autoptr(json_t) offers =
		dependencies ? ask_any(survey, hosts, settings->profile, dependencies, error) : NULL;

	document_each(offer, offers)
		if (document_string(offer, "explanation"))
			document_set_string(survey->explanations, document_text(offer, "name"),
					    document_text(offer, "explanation"));
		else
			package_set_add(survey->upstream, repo_package_from_json(offer));
	return offers;
}
