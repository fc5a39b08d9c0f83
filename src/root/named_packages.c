#include "root/root.h"

#include "base/child.h"
#include "base/files.h"
#include "model/items.h"
#include "root/alpm/alpm.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"
#include "store/download.h"
#include "store/offline.h"
#include "store/store.h"

enum {
	SIGNATURE_LIMIT = 16 * 1024
};

/* A package that the repositories no longer have. */
typedef struct {
	Package package;
	char *file; /* set once it is in the store */
	char sha256[65];
} Wanted;

static void wanted_clear(void *wanted)
{
	g_free(((Wanted *)wanted)->file);
}

static void download_clear(void *data)
{
	Download *download = data;

	g_free((char *)download->name);
	g_strfreev(download->urls);
	g_free((char *)download->alias);
}

static char *file_stem(Package package)
{
	return g_strjoin("-", package.name, package.version, package.arch, NULL);
}

static char *exact_dependency(Package package)
{
	return g_strconcat(package.name, "=", package.version, NULL);
}

static bool is_given(const RootSource *source, Package package)
{
	g_autofree char *stem = file_stem(package);
	g_autofree char *prefix = g_strconcat(stem, ".pkg.tar", NULL);

	files_each(file, source->install)
		if (g_str_has_prefix(file.name, prefix))
			return true;
	return false;
}

/* Downloads the file with this ending for each package that has none yet; or, for ".sig", that has one. */
static GArray *download_each(const RootSource *source, GArray *wanted, const char *ending, GError **error)
{
	g_autoptr(GArray) downloads = g_array_new(FALSE, TRUE, sizeof(Download));
	bool signatures = g_str_equal(ending, ".sig");

	g_array_set_clear_func(downloads, download_clear);
	for (guint i = 0; i < wanted->len; i++) {
		Wanted *one = &g_array_index(wanted, Wanted, i);
		if ((one->file != NULL) != signatures)
			continue;
		g_autofree char *stem = signatures ? g_strdup(one->file) : file_stem(one->package);
		char *file = g_strconcat(stem, ending, NULL);
		GStrv urls = packages_archive_urls(source->profile, file);
		g_auto(GStrv) everywhere =
			packages_archive_urls(&(Profile){ source->profile->document }, file);
		Download download = { file,
				      urls,
				      .allow_local = true,
				      .optional = true,
				      .alias = g_strjoinv(" ", everywhere),
				      .data = one };
		g_array_append_val(downloads, download);
	}
	bool ok = download_all((Download *)downloads->data, downloads->len, source->reporter, error);
	return ok ? g_steal_pointer(&downloads) : NULL;
}

static bool fetch_from_archive(const RootSource *source, GArray *wanted, json_t *install, GError **error)
{
	if (!wanted->len || !profile_get(source->profile, "profile", "Archive"))
		return true;
	reporter_note(source->reporter, "Fetching %u packages from the archive...", wanted->len);
	for (const char *const *ending = STRINGS(".pkg.tar.zst", ".pkg.tar.xz"); *ending; ending++) {
		g_autoptr(GArray) downloads = download_each(source, wanted, *ending, error);
		if (!downloads)
			return false;
		for (guint i = 0; i < downloads->len; i++) {
			const Download *download = &g_array_index(downloads, Download, i);
			Wanted *one = download->data;
			if (!*download->sha256)
				continue;
			g_autofree char *path = store_path(download->sha256);
			one->file = g_strdup(download->name);
			g_strlcpy(one->sha256, download->sha256, sizeof(one->sha256));
			json_array_append_new(install, file_entry_new(&(File){ .name = one->file,
									       .sha256 = one->sha256,
									       .size = file_size(path) }));
		}
	}
	return true;
}

json_t *archive_fetch(const RootSource *source, const json_t *named, GError **error)
{
	g_autoptr(GArray) wanted = g_array_new(FALSE, TRUE, sizeof(Wanted));
	g_autoptr(json_t) files = json_array();

	g_array_set_clear_func(wanted, wanted_clear);
	packages_each(package, named)
		g_array_append_vals(wanted, &(Wanted){ package }, 1);
	return fetch_from_archive(source, wanted, files, error) ? g_steal_pointer(&files) : NULL;
}

/* An archived package is trusted as far as one of the profile's first repository would be. */
static bool attach_signatures(const RootSource *source, GArray *wanted, json_t *packages, GError **error)
{
	const char *origin =
		repository_name(json_array_get(profile_repositories(source->profile->document), 0));

	if (!*origin)
		return true;
	g_autoptr(GArray) downloads = download_each(source, wanted, ".sig", error);
	for (guint i = 0; downloads && i < downloads->len; i++) {
		const Download *download = &g_array_index(downloads, Download, i);
		g_autofree char *path = *download->sha256 ? store_path(download->sha256) : NULL;
		size_t size = 0;
		g_autofree char *signature = path ? file_read(path, SIGNATURE_LIMIT, &size, NULL) : NULL;
		g_autofree char *encoded =
			signature ? g_base64_encode((const guchar *)signature, size) : NULL;
		packages_each(package, packages)
			if (g_str_equal(package.sha256, ((Wanted *)download->data)->sha256)) {
				package_origin_set(package.document, origin);
				package_signature_set(package.document, encoded);
			}
	}
	return downloads != NULL;
}

bool archive_attach_signatures(const RootSource *source, json_t *packages, GError **error)
{
	g_autoptr(GArray) wanted = g_array_new(FALSE, TRUE, sizeof(Wanted));

	files_each(file, source->archived) {
		Wanted one = { .file = (char *)file.name };
		g_strlcpy(one.sha256, file.sha256, sizeof(one.sha256));
		g_array_append_val(wanted, one);
	}
	return !wanted->len || attach_signatures(source, wanted, packages, error);
}

static bool add_stage0(Repositories *repositories, const json_t *named, GError **error)
{
	g_autofree char *database = stage0_provide_packages(repositories->source->profile, named,
							    repositories->source->reporter, error);

	return database && repositories_add(repositories, STAGE0_REPOSITORY, database, error);
}

/* Those that the repositories have in that version go to `names`, the others to `wanted`. */
static bool sort_out(const Repositories *repositories, const json_t *named, GStrvBuilder *names,
		     GArray *wanted, GError **error)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(1, g_free, TRUE);

	packages_each(package, named)
		g_ptr_array_add(all, exact_dependency(package));
	g_auto(GStrv) unsatisfied = resolve_unsatisfied(repositories, (const char *const *)all->pdata, error);
	if (!unsatisfied)
		return false;
	packages_each(package, named) {
		if (is_given(repositories->source, package))
			continue;
		if (g_strv_contains((const char *const *)unsatisfied, all->pdata[package_index]))
			g_array_append_vals(wanted, &(Wanted){ package }, 1);
		else
			g_strv_builder_add(names, all->pdata[package_index]);
	}
	return true;
}

static bool settle_the_rest(const RootSource *source, const GArray *wanted, bool allow_drift,
			    GStrvBuilder *names, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = 0; i < wanted->len; i++) {
		const Wanted *one = &g_array_index(wanted, Wanted, i);
		g_autofree char *stem = file_stem(one->package);
		if (one->file)
			continue;
		g_string_append_printf(list, " %s", stem);
		g_strv_builder_add(names, one->package.name);
		if (source->profile->is_offline && !allow_drift)
			offline_lacks(error, "package", "%s %s", one->package.name, one->package.version);
	}
	if (list->len && source->profile->is_offline && !allow_drift)
		return false;
	if (list->len && allow_drift)
		reporter_warn(source->reporter, "taking the present versions in place of%s", list->str);
	return !list->len || allow_drift ||
	       error_set(error, ERROR_HOST,
			 "these packages can no longer be had:%s\nSet the profile's Archive to a server that "
			 "has them, give "
			 "their files with -I, or pass --allow-drift.",
			 list->str);
}

/* Resolving only orders the list. It may add to it, where a dependency or a name of stage 0 has changed
 * since. */
static void drop_unnamed(json_t *packages, const json_t *named)
{
	g_autoptr(json_t) extra = packages_without(packages, named, BY_NAME);
	g_autoptr(json_t) kept = packages_without(packages, extra, BY_NAME);

	json_array_clear(packages);
	json_array_extend(packages, kept);
}

json_t *named_packages_provide(const RootSource *source, const json_t *named, bool allow_drift,
			       GError **error)
{
	g_autoptr(json_t) install = source->install ? json_deep_copy(source->install) : json_array();
	RootSource extended = *source;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GArray) wanted = g_array_new(FALSE, TRUE, sizeof(Wanted));

	extended.install = install;
	g_array_set_clear_func(wanted, wanted_clear);
	g_autoptr(Repositories) repositories = repositories_open(&extended, false, error);
	if (!repositories ||
	    (profile_is_stage0(source->profile) && !add_stage0(repositories, named, error)) ||
	    !sort_out(repositories, named, builder, wanted, error) ||
	    !fetch_from_archive(source, wanted, install, error) ||
	    !settle_the_rest(source, wanted, allow_drift, builder, error))
		return NULL;
	g_auto(GStrv) names = g_strv_builder_end(builder);
	g_autoptr(json_t) packages = resolve_packages(repositories, (const char *const *)names, NULL, error);
	if (packages && !allow_drift)
		drop_unnamed(packages, named);
	if (!packages || !attach_signatures(source, wanted, packages, error) ||
	    !packages_fetch(source, packages, false, error) ||
	    !signatures_check(repositories, packages, error))
		return NULL;
	return g_steal_pointer(&packages);
}
