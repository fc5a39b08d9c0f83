/* Adds, removes and prunes on the user's word. */
#include <alpm.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "repo/check.h"
#include "repo/ledger.h"
#include "repo/signing.h"
#include "repo/update.h"

static void add_item(json_t *items, const RepoPackage *package)
{
	json_t *item = json_object();

	repo_item_package_set(item, package->name);
	repo_item_version_set(item, package->version);
	json_array_append_new(items, item);
}

static bool fits_architecture(const RepoPackage *package, const char **arch, const char *folder,
			      GError **error)
{
	if (g_str_equal(package->arch, "any"))
		return true;
	if (!*arch)
		*arch = package->arch;
	return g_str_equal(package->arch, *arch) ||
	       error_set(error, ERROR_INPUT,
			 "%s is for %s, and %s for %s\nKeep one repository for each architecture.",
			 package->filename, package->arch, folder, *arch);
}

static bool stage_file(Update *update, const char *file, GError **error)
{
	if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
		return error_set(error, ERROR_INPUT, "there is no file %s", file);
	if (signature_exists(file) && signature_verify(file) == SIGNATURE_BAD)
		return error_set(error, ERROR_INPUT,
				 "%s.sig is not a good signature of that file\nFetch both again, or remove "
				 "the signature.",
				 file);
	return update_stage(update, file, error);
}

json_t *repo_add(const char *folder, const char *const *files, const char *key, GError **error)
{
	g_autoptr(Update) update = update_new(folder, key, error);
	g_autoptr(json_t) report = json_object();
	const char *arch = NULL;

	if (!update)
		return NULL;
	update->keeps_signatures = true;
	/* A shell pattern brings the signatures along. */
	for (const char *const *file = files; *file; file++) {
		g_autofree char *package = g_str_has_suffix(*file, ".sig")
						   ? g_strndup(*file, strlen(*file) - strlen(".sig"))
						   : NULL;

		if (!(package && g_strv_contains(files, package)) && !stage_file(update, *file, error))
			return NULL;
	}
	if (!update_lock(update, error))
		return NULL;
	for (guint i = 0; !arch && i < update->listed->len; i++)
		fits_architecture(update->listed->pdata[i], &arch, folder, NULL);
	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;

		if (!fits_architecture(package, &arch, folder, error))
			return NULL;
		add_item(repo_report_added_open(report), package);
	}
	return update_prepare(update, error) && update_sign_rest(update, NULL, error) &&
			       update_commit(update, error)
		       ? g_steal_pointer(&report)
		       : NULL;
}

static bool remove_matches(Update *update, const char *name, bool by_pkgbase, json_t *removed)
{
	bool is_found = false;

	for (guint i = 0; i < update->listed->len; i++) {
		RepoPackage *package = update->listed->pdata[i];

		if (!g_str_equal(by_pkgbase ? package->base : package->name, name))
			continue;
		is_found = true;
		if (g_hash_table_add(update->removed, package->name))
			add_item(removed, package);
	}
	return is_found;
}

static Update *open_existing(const char *folder, const char *key, GError **error)
{
	g_autofree char *database = repo_db_require(folder, error);
	g_autoptr(Update) update = database ? update_new(folder, key, error) : NULL;

	return update && update_lock(update, error) ? g_steal_pointer(&update) : NULL;
}

json_t *repo_remove(const char *folder, const char *const *names, const char *key, GError **error)
{
	g_autoptr(Update) update = open_existing(folder, key, error);
	g_autoptr(json_t) report = json_object();
	json_t *removed = repo_report_removed_open(report);

	if (!update)
		return NULL;
	for (; *names; names++)
		if (!remove_matches(update, *names, false, removed) &&
		    !remove_matches(update, *names, true, removed)) {
			error_set(error, ERROR_INPUT, "%s has no package or pkgbase %s\nNothing was removed.",
				  folder, *names);
			return NULL;
		}
	return update_prepare(update, error) && update_sign_rest(update, NULL, error) &&
			       update_commit(update, error)
		       ? g_steal_pointer(&report)
		       : NULL;
}

static int compare_newest_first(const void *left_file, const void *right_file)
{
	const RepoPackage *left = *(RepoPackage *const *)left_file,
			  *right = *(RepoPackage *const *)right_file;

	return strcmp(left->name, right->name) ?: alpm_pkg_vercmp(right->version, left->version);
}

/* As RepoPackages with little but a name, the newest of each name first. */
static GPtrArray *find_unlisted(const Update *update)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *unlisted = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);
	g_auto(GStrv) files = folder_list(update->folder);

	for (guint i = 0; i < update->listed->len; i++)
		g_hash_table_add(listed, ((RepoPackage *)update->listed->pdata[i])->filename);
	for (char **file = files; *file; file++) {
		RepoPackage package = { .folder = update->folder };

		if (g_hash_table_contains(listed, *file) ||
		    !(package.name = package_file_parse(*file, &package.version)))
			continue;
		package.filename = g_strdup(*file);
		g_ptr_array_add(unlisted, g_memdup2(&package, sizeof(package)));
	}
	g_ptr_array_sort(unlisted, compare_newest_first);
	return unlisted;
}

/* A former package's line stays while it tells of a library that is dropped and still needed. */
static bool shorten_ledger(const char *folder, GError **error)
{
	g_autoptr(Listing) listing = listing_new();
	g_autoptr(json_t) own = json_object();
	g_autoptr(json_t) kept = json_object();
	const char *sha256;
	json_t *line;

	if (!listing_add(listing, folder, error) || !listing_add_public(listing, folder, error))
		return false;

	g_autoptr(json_t) ledger = listing_ledger(listing);
	g_autoptr(json_t) dropped = listing_dropped_sonames(listing, ledger, NULL);
	const GPtrArray *packages = package_set_list(listing->packages);

	ledger_load(own, folder);
	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];

		if (!package->is_public)
			json_object_set(kept, package->sha256, json_object_get(own, package->sha256));
	}
	document_each(loss, dropped)
		json_object_foreach(own, sha256, line)
			if (strings_hold(line_sonames(line), dropped_soname(loss)) ||
			    strings_hold(line_private(line), dropped_soname(loss)))
				json_object_set(kept, sha256, line);
	return ledger_save(kept, folder, error);
}

/* Their names are remembered first, so that no build takes a signed package's version again. */
static bool delete_files(const char *folder, const json_t *names, GError **error)
{
	g_autoptr(json_t) departures = departures_load(folder, error);

	if (!departures)
		return false;
	document_each(name, names) {
		g_autofree char *path = g_build_filename(folder, json_string_value(name), NULL);
		g_autofree char *sha256 = signature_exists(path) ? digest_of_file(path, NULL) : NULL;
		json_t *pruned = departures_pruned_open(departures);

		if (sha256 || !json_object_get(pruned, json_string_value(name)))
			json_object_set_new(pruned, json_string_value(name), document_new_string(sha256));
	}
	if (json_array_size(names) && !departures_save(folder, departures, error))
		return false;
	document_each(name, names) {
		g_autofree char *path = g_build_filename(folder, json_string_value(name), NULL);
		g_autofree char *signature = signature_path(path);

		unlink(signature);
		if (unlink(path) < 0)
			return error_set_errno(error, ERROR_HOST, "cannot remove %s", path);
	}
	return true;
}

json_t *repo_prune(const char *folder, unsigned keep, bool is_dry_run, GError **error)
{
	g_autoptr(Update) update = open_existing(folder, NULL, error);
	g_autoptr(GPtrArray) unlisted = update ? find_unlisted(update) : NULL;
	g_autoptr(json_t) report = json_object();
	json_t *pruned = repo_report_pruned_open(report);

	if (!update)
		return NULL;
	for (guint i = keep; i < unlisted->len; i++) {
		const RepoPackage *package = unlisted->pdata[i];

		if (g_str_equal(((RepoPackage *)unlisted->pdata[i - keep])->name, package->name))
			json_array_append_new(pruned, json_string(package->filename));
	}
	return is_dry_run || (delete_files(folder, pruned, error) && shorten_ledger(folder, error))
		       ? g_steal_pointer(&report)
		       : NULL;
}
