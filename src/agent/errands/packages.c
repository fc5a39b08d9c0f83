/* The errands about a profile's repositories. */
#include "agent/errands/errands.h"

#include <string.h>

#include "base/digest.h"
#include "inspect/package_diff.h"
#include "root/alpm/alpm.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

json_t *errand_databases(const ErrandRun *run, GError **error)
{
	const RootSource source = { run->profile, .reporter = run->reporter };
	g_autoptr(Repositories) repositories =
		repositories_open(&source, errand_refreshes(run->errand), error);
	g_autoptr(json_t) result = json_object();

	if (!repositories)
		return NULL;
	document_each(repository, repositories->list) {
		g_autofree char *path = repositories_database(repositories, repository_name(repository));
		if (!tree_add_file(errand_files_open(result), repository_name(repository), path, error))
			return NULL;
	}
	return json_pack("[O]", result);
}

static json_t *names_asked(const ErrandRun *run)
{
	return errand_names(json_array_get(errand_items(run->errand), 0));
}

static char *provide(const ErrandRun *run, bool is_complete, GError **error)
{
	g_auto(GStrv) names = document_strings(names_asked(run));
	g_autoptr(json_t) packages = json_array();

	if (!is_complete)
		return stage0_provide(run->profile, (const char *const *)names, errand_refreshes(run->errand),
				      run->reporter, error);
	for (char **name = names; *name; name++)
		json_array_append_new(packages, packages_errand_item(&(Package){ .name = *name }));
	return stage0_provide_packages(run->profile, packages, run->reporter, error);
}

json_t *errand_stage0(const ErrandRun *run, GError **error)
{
	bool is_complete = errand_is_complete(json_array_get(errand_items(run->errand), 0));
	g_autofree char *database = provide(run, is_complete, error);
	g_autofree char *folder = database ? g_path_get_dirname(database) : NULL;
	json_t *files = folder ? tree_from_folder(folder, NULL, error) : NULL;

	if (!files)
		return NULL;
	json_t *result = json_object();
	errand_files_set(result, files);
	if (!is_complete) {
		errand_arch_set(result, run->profile->arch);
		errand_names_set(result, json_incref(names_asked(run)));
	}
	return json_pack("[o]", result);
}

json_t *errand_explain(const ErrandRun *run, GError **error G_GNUC_UNUSED)
{
	g_auto(GStrv) names = document_strings(names_asked(run));
	json_t *result = json_object();

	errand_reasons_set(result, stage0_explain(run->profile, (const char *const *)names));
	return json_pack("[o]", result);
}

json_t *errand_list_offers(const ErrandRun *run, GError **error)
{
	g_auto(GStrv) names = document_strings(names_asked(run));
	g_autoptr(json_t) result = json_object();

	errand_offers_set(result, stage0_offers(run->profile, (const char *const *)names, error));
	return errand_offers(result) ? json_pack("[O]", result) : NULL;
}

/* The job has resolved from the databases as they were last fetched. */
static Repositories *open_unchanged(const RootSource *source, Profile *profile, GError **error)
{
	bool is_offline = profile->is_offline;

	profile->is_offline = true;
	Repositories *repositories = repositories_open(source, false, NULL);
	profile->is_offline = is_offline;
	return repositories ?: repositories_open(source, false, error);
}

static GHashTable *list_digests(const Repositories *repositories)
{
	GHashTable *digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	document_each(repository, repositories->list) {
		g_autofree char *path = repositories_database(repositories, repository_name(repository));
		g_autoptr(GPtrArray) packages = repo_db_read(path, NULL);

		for (guint i = 0; packages && i < packages->len; i++)
			g_hash_table_add(digests, g_strdup(((RepoPackage *)packages->pdata[i])->sha256));
	}
	return digests;
}

static bool is_converted(const char *sha256)
{
	g_autofree char *path = store_path(sha256);
	g_autofree char *info = store_has_sealed(sha256)
					? package_read_member(path, ".PKGINFO", LOCAL_REPO_TEXT_LIMIT, NULL)
					: NULL;

	return info && strstr(info, "\npackager = " STAGE0_PACKAGER "\n");
}

static bool say_gone(const RootSource *source, Package package, GError **error)
{
	if (source->profile->is_offline)
		return offline_lacks(error, "package", "%s %s", package.name, package.version);
	return error_set(error, ERROR_HOST,
			 "%s is no longer offered by '%s'\nBuild again, with the present packages.",
			 package.file, package.origin);
}

/* A .deb gives the same bytes each time. */
static bool convert_again(const RootSource *source, const json_t *packages, GError **error)
{
	if (!json_array_size(packages))
		return true;
	g_autofree char *database =
		stage0_provide_packages(source->profile, packages, source->reporter, error);
	packages_each(package, database ? packages : NULL)
		if (!is_converted(package.sha256))
			return say_gone(source, package, error);
	return database != NULL;
}

static bool fetch_unlisted(const RootSource *source, Package package, GError **error)
{
	g_auto(GStrv) servers = packages_urls(source->profile, package.document, "");
	g_auto(GStrv) archives = packages_archive_urls(source->profile, package.file);
	g_auto(GStrv) urls = strings_join((const char *const *)servers, (const char *const *)archives);
	g_autofree char *profile = document_digest(source->profile->document);
	g_autofree char *alias = g_strjoin(" ", "errand", profile, package.sha256, NULL);
	Download download = { package.file,
			      urls,
			      .allow_local = true,
			      .optional = true,
			      .alias = alias,
			      .check = errand_check_digest,
			      .data = (char *)package.sha256 };

	return download_all(&download, 1, source->reporter, error) &&
	       (*download.sha256 || say_gone(source, package, error));
}

/* Gets each package into the store, and makes sure that it is the profile's. */
static bool obtain(const Repositories *repositories, const json_t *packages, GError **error)
{
	const RootSource *source = repositories->source;
	g_autoptr(GHashTable) digests = json_array_size(packages) ? list_digests(repositories) : NULL;
	g_autoptr(json_t) listed = json_array(), unconverted = json_array();

	packages_each(package, packages) {
		if (g_hash_table_contains(digests, package.sha256))
			json_array_append(listed, package.document);
		else if (!profile_is_stage0(source->profile) ||
			 !g_str_equal(package.origin, STAGE0_REPOSITORY)) {
			if (!fetch_unlisted(source, package, error))
				return false;
		} else if (!is_converted(package.sha256))
			json_array_append(unconverted, package.document);
	}
	return packages_fetch(source, listed, false, error) && convert_again(source, unconverted, error);
}

static bool check_items(const json_t *packages, GError **error)
{
	packages_each(package, packages)
		if (!digest_is_valid(package.sha256) || !file_name_is_plain(package.file) ||
		    g_str_has_prefix(package.file, "."))
			return error_set(error, ERROR_HOST,
					 "the host asked for a package with a damaged name or digest");
	return true;
}

json_t *errand_packages(const ErrandRun *run, GError **error)
{
	const RootSource source = { run->profile, .reporter = run->reporter };
	const json_t *packages = errand_items(run->errand);
	g_autoptr(Repositories) repositories =
		check_items(packages, error) ? open_unchanged(&source, run->profile, error) : NULL;

	if (!repositories || !obtain(repositories, packages, error))
		return NULL;
	json_t *results = json_array();
	packages_each(package, packages)
		json_array_append_new(results, errand_result_new(package.file, package.sha256));
	return results;
}

json_t *errand_signatures(const ErrandRun *run, GError **error)
{
	const RootSource source = { run->profile, .reporter = run->reporter };
	const json_t *packages = errand_items(run->errand);
	g_autoptr(Repositories) repositories =
		check_items(packages, error) ? open_unchanged(&source, run->profile, error) : NULL;
	g_autoptr(json_t) absent = json_array(), results = json_array();

	packages_each(package, repositories ? packages : NULL) {
		if (!store_has_sealed(package.sha256))
			json_array_append(absent, package.document);
		json_array_append_new(results, json_object());
	}
	return repositories && obtain(repositories, absent, error) &&
			       signatures_check(repositories, packages, error)
		       ? g_steal_pointer(&results)
		       : NULL;
}
