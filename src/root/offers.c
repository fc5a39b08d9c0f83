#include "root/offers.h"

#include "recipe/dependency.h"
#include "repo/database.h"
#include "root/alpm/alpm.h"
#include "root/stage0/stage0.h"

static bool add_repositories(PackageSet *set, const Profile *profile, GError **error)
{
	RootSource source = { .profile = profile };
	g_autoptr(Repositories) repositories = repositories_open(&source, false, error);

	if (!repositories)
		return false;
	document_each(repository, repositories->list) {
		g_autofree char *path =
			repositories_database(repositories, document_text(repository, "name"));
		g_autoptr(GPtrArray) packages = repo_db_read(path, error);

		if (!packages)
			return error_recode(error, ERROR_HOST);
		for (guint i = 0; i < packages->len; i++)
			package_set_add(set, g_steal_pointer(&packages->pdata[i]));
	}
	return true;
}

static bool add_stage0(PackageSet *set, const Profile *profile, const GPtrArray *names, GError **error)
{
	g_autoptr(json_t) offers = stage0_offers(profile, (const char *const *)names->pdata, error);

	document_each(offer, offers)
		package_set_add(set, repo_package_from_json(offer));
	return offers;
}

json_t *offers_find(const Profile *profile, const char *const *dependencies, GError **error)
{
	g_autoptr(PackageSet) set = package_set_new();
	g_autoptr(GPtrArray) wanted = g_ptr_array_new_null_terminated(1, g_free, true);

	for (; *dependencies; dependencies++) {
		g_ptr_array_add(wanted, g_strdup(*dependencies));
		g_ptr_array_add(wanted, dependency_name(*dependencies));
	}
	if (!add_repositories(set, profile, error) ||
	    (profile_is_stage0(profile) && !add_stage0(set, profile, wanted, error)))
		return NULL;

	g_autoptr(GPtrArray) closure = package_set_closure(set, NULL, wanted);
	json_t *offers = json_array();

	for (guint i = 0; i < closure->len; i++)
		json_array_append_new(offers, repo_package_to_json(closure->pdata[i]));
	return offers;
}
