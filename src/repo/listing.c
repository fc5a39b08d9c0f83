#include "repo/listing.h"

#include "base/child.h"
#include "base/files.h"
#include "repo/ledger.h"
#include <string.h>

#define DEPARTURES_FILE "pkgferry-departures.json"

enum {
	DEPARTURES_SIZE_LIMIT = 256 * 1024 * 1024
};

json_t *departures_load(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, DEPARTURES_FILE, NULL);

	return file_exists(path) ? document_load(path, DEPARTURES_SIZE_LIMIT, error)
				 : json_pack("{si}", "format", 1);
}

bool departures_save(const char *folder, json_t *departures, GError **error)
{
	g_autofree char *path = g_build_filename(folder, DEPARTURES_FILE, NULL);

	return document_save(departures, path, error) && file_sync(path, error);
}

Listing *listing_new(void)
{
	Listing *listing = g_new0(Listing, 1);

	listing->packages = package_set_new();
	listing->hidden = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);
	listing->folders = g_ptr_array_new();
	listing->versions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	listing->corrupt = json_object();
	return listing;
}

void listing_free(Listing *listing)
{
	package_set_free(listing->packages);
	g_ptr_array_unref(listing->hidden);
	g_ptr_array_unref(listing->folders);
	g_hash_table_unref(listing->versions);
	json_decref(listing->corrupt);
	g_free(listing);
}

GPtrArray *listing_read(const char *folder, GError **error)
{
	g_autofree char *database = repo_db_locate(folder, error);
	GPtrArray *listed = database ? repo_db_read(database, error) : NULL;
	const char *interned = g_intern_string(folder);

	for (guint i = 0; listed && i < listed->len; i++)
		((RepoPackage *)listed->pdata[i])->folder = interned;
	return listed;
}

static bool is_displaced(const Listing *listing, const RepoPackage *package)
{
	g_autofree char *build = g_strconcat(package->base, " ", package->version, NULL);

	return package_set_find(listing->packages, package->name) ||
	       (g_hash_table_contains(listing->versions, package->base) &&
		!g_hash_table_contains(listing->versions, build));
}

static bool add_folder(Listing *listing, const char *folder, bool is_public, GError **error)
{
	g_autoptr(GPtrArray) listed = listing_read(folder, error);
	const GPtrArray *all = package_set_list(listing->packages);

	if (!listed)
		return false;
	for (guint i = 0; i < all->len; i++) {
		const RepoPackage *package = all->pdata[i];

		g_hash_table_add(listing->versions, g_strdup(package->base));
		g_hash_table_add(listing->versions, g_strconcat(package->base, " ", package->version, NULL));
	}
	g_ptr_array_add(listing->folders, (char *)g_intern_string(folder));
	for (guint i = 0; i < listed->len; i++) {
		RepoPackage *package = listed->pdata[i];
		g_autofree char *path = repo_package_path(package);
		int64_t size = listing->checks_files ? file_size(path) : package->size;

		package->is_public = is_public;
		if (listing->checks_files && size < 0)
			continue;
		if (is_displaced(listing, package)) {
			g_ptr_array_add(listing->hidden, package);
		} else {
			/* It stays listed, or another package of that name would quietly take its place. */
			if (size != package->size)
				document_set_string(listing->corrupt, package->base, path);
			package_set_add(listing->packages, package);
		}
		listed->pdata[i] = NULL;
	}
	return true;
}

bool listing_add(Listing *listing, const char *folder, GError **error)
{
	return add_folder(listing, folder, false, error);
}

static gboolean is_same_folder(const void *left, const void *right)
{
	return folder_is_same(left, right);
}

bool listing_add_public(Listing *listing, const char *folder, GError **error)
{
	g_autoptr(json_t) departures = departures_load(folder, error);
	g_auto(GStrv) folders = document_strings(departures_public(departures));

	for (char **public = folders; *public; public ++)
		if (g_file_test(*public, G_FILE_TEST_IS_DIR) &&
		    !g_ptr_array_find_with_equal_func(listing->folders, *public, is_same_folder, NULL) &&
		    !(add_folder(listing, *public, true, error) &&
		      listing_add_public(listing, *public, error)))
			return false;
	return departures;
}

json_t *listing_ledger(const Listing *listing)
{
	json_t *ledger = json_object();

	for (guint i = 0; i < listing->folders->len; i++)
		ledger_load(ledger, listing->folders->pdata[i]);
	return ledger;
}

/* {soname: {pkgbase: whether the loader found it unaided}} for the builds that have made way. */
static json_t *find_former_sonames(const Listing *listing, json_t *ledger)
{
	const GPtrArray *packages = package_set_list(listing->packages);
	g_autoptr(GHashTable) current = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *former = json_object(), *line;
	const char *sha256;

	for (guint i = 0; i < listing->hidden->len; i++)
		ledger_line(ledger, listing->hidden->pdata[i]);
	for (guint i = 0; i < packages->len; i++) {
		g_hash_table_add(current, ((RepoPackage *)packages->pdata[i])->sha256);
		g_hash_table_add(current, ((RepoPackage *)packages->pdata[i])->base);
	}
	json_object_foreach(ledger, sha256, line) {
		if (g_hash_table_contains(current, sha256) ||
		    !g_hash_table_contains(current, line_pkgbase(line)))
			continue;
		document_each(name, line_private(line))
			json_object_set_new(document_object(former, json_string_value(name) ?: ""),
					    line_pkgbase(line), json_false());
		document_each(name, line_sonames(line))
			json_object_set_new(document_object(former, json_string_value(name) ?: ""),
					    line_pkgbase(line), json_true());
	}
	return former;
}

/* Of a package that one of ours hides, only its provides tell: libz.so=1-64 stands for libz.so.1. */
static void add_hidden_upstream(json_t *former, const RepoPackage *package, const PackageSet *upstream)
{
	const RepoPackage *hidden = upstream ? package_set_find(upstream, package->name) : NULL;

	for (char **provision = hidden ? hidden->provides : NULL; provision && *provision; provision++) {
		g_autofree char *soname = g_strdup(*provision);
		char *equals = strstr(soname, ".so=");

		if (!equals || !strchr(equals, '-'))
			continue;
		equals[strlen(".so")] = '.';
		*strrchr(soname, '-') = '\0';
		json_object_set_new(document_object(former, soname), package->base, json_true());
	}
}

static void forget_present(json_t *former, const RepoPackage *package, const json_t *line)
{
	document_each(name, line_sonames(line))
		json_object_del(former, json_string_value(name));
	document_each(name, line_private(line))
		json_object_del(json_object_get(former, json_string_value(name)), package->base);
}

/* The pkgbase among `owners` whose library the package has lost, or NULL. A library outside the loader's
 * folders serves only those that depend on its package. */
static const char *find_loss(const Listing *listing, json_t *ledger, const RepoPackage *package,
			     const char *soname, json_t *owners)
{
	g_autoptr(GPtrArray) own_name = g_ptr_array_new();
	const char *pkgbase, *owner = NULL;
	json_t *was_public;

	g_ptr_array_add(own_name, package->name);
	g_autoptr(GPtrArray) closure = package_set_closure(listing->packages, NULL, own_name);
	for (guint i = 0; i < closure->len; i++) {
		const RepoPackage *member = closure->pdata[i];

		if (strings_hold(line_private(ledger_line(ledger, member)), soname))
			return NULL;
		if (json_object_get(owners, member->base))
			owner = member->base;
	}
	json_object_foreach(owners, pkgbase, was_public)
		if (!owner && json_is_true(was_public))
			owner = pkgbase;
	return owner;
}

json_t *listing_dropped_sonames(const Listing *listing, json_t *ledger, const PackageSet *upstream)
{
	const GPtrArray *packages = package_set_list(listing->packages);
	g_autoptr(json_t) former = find_former_sonames(listing, ledger);
	g_autoptr(json_t) losses = json_object();

	for (guint i = 0; i < packages->len; i++)
		add_hidden_upstream(former, packages->pdata[i], upstream);
	/* As a rule what is known settles it, and no package has to be read. */
	for (guint i = 0; i < packages->len; i++)
		forget_present(former, packages->pdata[i],
			       json_object_get(ledger, ((RepoPackage *)packages->pdata[i])->sha256));
	for (guint i = 0; i < packages->len && json_object_size(former); i++)
		forget_present(former, packages->pdata[i], ledger_line(ledger, packages->pdata[i]));
	for (guint i = 0; i < packages->len && json_object_size(former); i++) {
		const RepoPackage *package = packages->pdata[i];

		document_each(need, line_needs(json_object_get(ledger, package->sha256))) {
			const char *soname = json_string_value(need);
			json_t *owners = json_object_get(former, soname);
			const char *owner = json_object_size(owners)
						    ? find_loss(listing, ledger, package, soname, owners)
						    : NULL;
			g_autofree char *key = owner ? g_strconcat(soname, " ", owner, NULL) : NULL;
			json_t *loss = key ? document_object(losses, key) : NULL;

			if (!loss)
				continue;
			dropped_soname_set(loss, soname);
			dropped_pkgbase_set(loss, owner);
			json_array_append_new(dropped_needed_by_open(loss), json_string(package->name));
		}
	}

	g_auto(GStrv) keys = document_sorted_keys(losses);
	json_t *dropped = json_array();
	for (char **key = keys; *key; key++) {
		json_t *loss = json_object_get(losses, *key);
		g_auto(GStrv) names = document_strings(dropped_needed_by(loss));

		qsort(names, g_strv_length(names), sizeof(*names), strings_compare);
		dropped_needed_by_set(loss, document_new_strings((const char *const *)names));
		json_array_append(dropped, loss);
	}
	return dropped;
}
