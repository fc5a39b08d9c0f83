#include "root/backdrop.h"

#include "root/alpm/alpm.h"
#include "root/stage0/stage0.h"
#include "store/download.h"
#include "store/store.h"

typedef struct {
	Backdrop backdrop;
	Profile *profile;
	Reporter *reporter;
	GHashTable *origins; /* RepoPackage -> its repository in the profile; none for stage 0 */
} ProfileBackdrop;

static bool offer_synced(ProfileBackdrop *self, const char *checked, PackageSet *set, GError **error)
{
	json_t *configured = profile_repositories(self->profile->document);

	for (size_t i = json_array_size(configured); i-- > 0;)
		if (g_str_equal(repository_name(json_array_get(configured, i)), checked))
			json_array_remove(configured, i);

	const RootSource source = { .profile = self->profile, .reporter = self->reporter };
	g_autoptr(Repositories) repositories = repositories_open(&source, false, error);
	if (!repositories)
		return false;
	document_each(repository, configured) {
		g_autofree char *path = repositories_database(repositories, repository_name(repository));
		g_autoptr(GPtrArray) packages = repo_db_read(path, error);

		if (!packages)
			return error_recode(error, ERROR_HOST);
		for (guint i = 0; i < packages->len; i++) {
			if (package_set_find(set, ((RepoPackage *)packages->pdata[i])->name))
				continue;
			g_hash_table_insert(self->origins, packages->pdata[i], repository);
			package_set_add(set, g_steal_pointer(&packages->pdata[i]));
		}
	}
	return true;
}

static bool offer(Backdrop *backdrop, const char *checked, const char *const *dependencies, PackageSet *set,
		  GError **error)
{
	ProfileBackdrop *self = (ProfileBackdrop *)backdrop;
	g_autoptr(GPtrArray) open = g_ptr_array_new_null_terminated(1, NULL, true);

	if (!offer_synced(self, checked, set, error))
		return false;
	if (!profile_is_stage0(self->profile))
		return true;
	for (; *dependencies; dependencies++)
		g_ptr_array_add(open, (char *)*dependencies);

	/* The profile's own packages may need Debian's too. */
	const GPtrArray *known = package_set_list(set);
	for (guint i = 0; i < known->len; i++)
		for (char **dependency = ((RepoPackage *)known->pdata[i])->depends; *dependency; dependency++)
			g_ptr_array_add(open, *dependency);
	for (guint i = open->len; i-- > 0;)
		if (package_set_satisfier(set, open->pdata[i]))
			g_ptr_array_remove_index(open, i);

	g_autoptr(json_t) offers = stage0_offers(self->profile, (const char *const *)open->pdata, error);
	document_each(item, offers)
		package_set_add(set, repo_package_from_json(item));
	return offers;
}

static bool visit_stored(const RepoPackage *package, FileListVisitor visit, void *data, GError **error)
{
	g_autofree char *path = store_path(package->sha256);
	g_autofree char *name = g_strconcat(package->name, "-", package->version, NULL);
	g_autoptr(RepoEntry) entry = repo_entry_read(path, package->filename, package->sha256, true, error);

	if (entry)
		visit(name, entry->files->str, data);
	return entry;
}

static bool fetch(const ProfileBackdrop *self, const json_t *repository, Download *download, GError **error)
{
	g_auto(GStrv) urls = document_strings(repository_servers(repository));

	for (char **url = urls; *url; url++) {
		g_autofree char *server = *url;
		*url = g_strconcat(server, "/", download->name, NULL);
	}
	download->urls = urls;
	download->allow_local = true;
	return download_all(download, 1, self->reporter, error);
}

/* Where a repository has no files database, the packages themselves tell. */
static bool visit_repository(const ProfileBackdrop *self, const json_t *repository, const GPtrArray *packages,
			     FileListVisitor visit, void *data, GError **error)
{
	g_autofree char *name = g_strconcat(repository_name(repository), ".files", NULL);
	g_autofree char *alias = document_digest(repository);
	Download files = { .name = name, .optional = true, .alias = alias, .revalidate = true };

	if (!fetch(self, repository, &files, error))
		return false;
	if (*files.sha256) {
		g_autofree char *path = store_path(files.sha256);
		return repo_db_visit_files(path, visit, data, error);
	}
	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];
		Download download = { .name = package->filename, .expected_sha256 = package->sha256 };

		if (g_hash_table_lookup(self->origins, package) == repository &&
		    !(fetch(self, repository, &download, error) && visit_stored(package, visit, data, error)))
			return false;
	}
	return true;
}

static bool visit_stage0(const ProfileBackdrop *self, const GPtrArray *packages, FileListVisitor visit,
			 void *data, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, true);

	for (guint i = 0; i < packages->len; i++)
		if (!g_hash_table_contains(self->origins, packages->pdata[i]))
			g_ptr_array_add(names, ((RepoPackage *)packages->pdata[i])->name);
	if (!names->len)
		return true;

	g_autofree char *database = stage0_provide(self->profile, (const char *const *)names->pdata, false,
						   self->reporter, error);
	g_autoptr(GPtrArray) converted = database ? repo_db_read(database, error) : NULL;
	for (guint i = 0; converted && i < converted->len; i++)
		if (!visit_stored(converted->pdata[i], visit, data, error))
			return false;
	return converted;
}

static bool visit_files(Backdrop *backdrop, const GPtrArray *packages, FileListVisitor visit, void *data,
			GError **error)
{
	const ProfileBackdrop *self = (ProfileBackdrop *)backdrop;

	document_each(repository, profile_repositories(self->profile->document))
		if (!visit_repository(self, repository, packages, visit, data, error))
			return false;
	return visit_stage0(self, packages, visit, data, error);
}

Backdrop *backdrop_new(const char *profile, Reporter *reporter, GError **error)
{
	Profile *loaded = profile_load(profile, error);

	if (!loaded)
		return NULL;
	const ProfileBackdrop self = { { loaded->arch, profile_base(loaded), offer, visit_files },
				       loaded,
				       reporter,
				       g_hash_table_new(NULL, NULL) };
	return g_memdup2(&self, sizeof(self));
}

void backdrop_free(Backdrop *backdrop)
{
	ProfileBackdrop *self = (ProfileBackdrop *)backdrop;

	g_strfreev(backdrop->base);
	g_hash_table_unref(self->origins);
	profile_free(self->profile);
	g_free(self);
}
