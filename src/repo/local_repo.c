/* Reads a local repository. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/digest.h"
#include "base/files.h"
#include "model/items.h"
#include "recipe/srcinfo.h"
#include "repo/database.h"
#include "repo/listing.h"
#include "repo/signing.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	NOTES_SIZE_LIMIT = 256 * 1024 * 1024
};

struct LocalRepo {
	char *folder;
	Fd lock;
	Listing *listing;
	PackageSet *packages; /* the listing's */
	json_t *notes;
	json_t *published; /* {name or pkgbase: {version: true}}, once it is asked for */
};

/* pacman keeps the names "local" and "options" for itself. */
static char *default_name(const char *folder)
{
	g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
	g_autofree char *name = g_path_get_basename(absolute);
	bool is_usable =
		srcinfo_name_is_valid(name) && !g_str_equal(name, "local") && !g_str_equal(name, "options");

	return g_strdup(is_usable ? name : "pkgferry");
}

char *repo_db_locate(const char *folder, GError **error)
{
	g_auto(GStrv) names = folder_list(folder);
	const char *found = NULL;

	for (char **name = names; *name; name++) {
		if (!strstr(*name, ".db.tar") ||
		    !g_regex_match_simple("^[^.].*\\.db\\.tar(\\.(?!old|sig|lck)\\w+)?\\z", *name,
					  G_REGEX_RAW, 0))
			continue;
		if (found) {
			error_set(error, ERROR_INPUT,
				  "%s holds more than one database: %s and %s\nKeep one repository in a "
				  "folder.",
				  folder, found, *name);
			return NULL;
		}
		found = *name;
	}
	if (found)
		return g_build_filename(folder, found, NULL);

	g_autofree char *name = default_name(folder);
	return g_strconcat(folder, "/", name, ".db.tar.gz", NULL);
}

json_t *repo_notes_load(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_NOTES, NULL);

	if (!file_exists(path))
		return json_pack("{si s{} s{}}", "format", LOCAL_REPO_FORMAT, "builds", "usage");

	g_autoptr(GError) cause = NULL;
	g_autoptr(json_t) notes = document_load(path, NOTES_SIZE_LIMIT, &cause);
	int64_t format = document_integer(notes, "format");

	if (format > LOCAL_REPO_FORMAT) {
		error_set(error, ERROR_INPUT,
			  "%s has format %" G_GINT64_FORMAT
			  ", newer than this pkgferry reads\nUpgrade pkgferry.",
			  path, format);
		return NULL;
	}
	if (format < 1 || !json_is_object(json_object_get(notes, "builds")) ||
	    !json_is_object(json_object_get(notes, "usage"))) {
		error_set(
			error, ERROR_INPUT,
			"%s%s\nRestore it, or remove it: the packages stay, and then count by version alone.",
			cause ? cause->message : path, cause ? "" : " is damaged");
		return NULL;
	}
	return g_steal_pointer(&notes);
}

bool repo_lock_for_reading(const char *folder, int *lock, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_LOCK, NULL);

	if (!file_exists(path))
		return true;
	*lock = file_open(path, O_RDONLY, 0, error);
	if (*lock < 0)
		return false;
	return flock(*lock, LOCK_SH) == 0 ||
	       error_set_errno(error, errno == EINTR ? ERROR_INTERRUPTED : ERROR_HOST, "cannot lock %s",
			       path);
}

static bool load(LocalRepo *repo, const char *arch, GError **error)
{
	if (file_exists(repo->folder) && !g_file_test(repo->folder, G_FILE_TEST_IS_DIR))
		return error_set(error, ERROR_INPUT,
				 "%s is not a folder\nGive --local-repo the folder that holds the database.",
				 repo->folder);
	if (!repo_lock_for_reading(repo->folder, &repo->lock, error))
		return false;

	if (!listing_add(repo->listing, repo->folder, error) ||
	    !listing_add_public(repo->listing, repo->folder, error) ||
	    !(repo->notes = repo_notes_load(repo->folder, error)))
		return false;

	const GPtrArray *listed = package_set_list(repo->packages);
	for (guint i = 0; i < listed->len; i++) {
		const RepoPackage *package = listed->pdata[i];

		if (!g_str_equal(package->arch, "any") && !g_str_equal(package->arch, arch))
			return error_set(error, ERROR_INPUT,
					 "%s holds %s for %s, but this is for %s\n"
					 "Keep one --local-repo for each architecture.",
					 package->folder, package->name, package->arch, arch);
	}
	return true;
}

LocalRepo *local_repo_open(const char *folder, const char *arch, GError **error)
{
	g_autoptr(LocalRepo) repo = g_new0(LocalRepo, 1);

	repo->folder = g_strdup(folder);
	repo->lock = -1;
	repo->listing = listing_new();
	repo->listing->checks_files = true;
	repo->packages = repo->listing->packages;
	return load(repo, arch, error) ? g_steal_pointer(&repo) : NULL;
}

void local_repo_close(LocalRepo *repo)
{
	if (!repo)
		return;
	fd_close(&repo->lock);
	json_decref(repo->notes);
	json_decref(repo->published);
	listing_free(repo->listing);
	g_free(repo->folder);
	g_free(repo);
}

json_t *local_repo_dropped_sonames(const LocalRepo *repo, const PackageSet *upstream)
{
	g_autoptr(json_t) ledger = listing_ledger(repo->listing);

	return listing_dropped_sonames(repo->listing, ledger, upstream);
}

const PackageSet *local_repo_packages(const LocalRepo *repo)
{
	return repo->packages;
}

json_t *local_repo_corrupt(const LocalRepo *repo)
{
	return repo->listing->corrupt;
}

static bool store_package(const LocalRepo *repo, const RepoPackage *package, GError **error)
{
	if (store_has(package->sha256))
		return true;

	g_autofree char *path = local_repo_path(repo, package);
	g_autofree char *sha256 = store_add_file(path, error);

	if (sha256 && !g_str_equal(sha256, package->sha256))
		return error_set(error, ERROR_HOST,
				 "%s is corrupt: it is not the file that the database lists\n"
				 "Remove it and build %s again, or run repo-add on it.",
				 path, package->base);
	return sha256;
}

/* A request's `repository` tree for RepoPackages that are in the store. */
static json_t *repo_tree_new(const GPtrArray *packages, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);

	if (!scratch)
		return NULL;

	g_autofree char *database = g_build_filename(scratch, LOCAL_REPOSITORY_DATABASE, NULL);
	g_autoptr(json_t) files = json_array();
	g_autoptr(json_t) tree = json_array();

	for (guint i = 0; i < packages->len; i++) {
		const RepoPackage *package = packages->pdata[i];
		json_array_append_new(files, file_entry_new(&(File){ .name = package->filename,
								     .sha256 = package->sha256,
								     .size = package->size }));
	}
	tree_overlay(tree, files);
	if (!repo_db_write(packages, database, error) ||
	    !tree_add_file(tree, LOCAL_REPOSITORY_DATABASE, database, error))
		return NULL;
	return g_steal_pointer(&tree);
}

json_t *local_repo_export(const LocalRepo *repo, const GPtrArray *packages, GError **error)
{
	for (guint i = 0; i < packages->len; i++)
		if (!store_package(repo, packages->pdata[i], error))
			return NULL;
	return repo_tree_new(packages, error);
}

const json_t *local_repo_build(const LocalRepo *repo, const char *pkgbase)
{
	return json_object_get(json_object_get(repo->notes, "builds"), pkgbase);
}

bool local_repo_holds_build(const LocalRepo *repo, const json_t *build)
{
	json_t *packages = json_object_get(build, "packages");
	const char *name;
	json_t *sha256;

	json_object_foreach(packages, name, sha256) {
		const RepoPackage *package = package_set_find(repo->packages, name);

		if (!package || g_strcmp0(package->sha256, json_string_value(sha256)) != 0 ||
		    json_object_get(repo->listing->corrupt, package->base))
			return false;
	}
	return json_object_size(packages) > 0;
}

const json_t *local_repo_usage(const LocalRepo *repo, const char *pkgbase)
{
	return json_object_get(json_object_get(repo->notes, "usage"), pkgbase);
}

const char *local_repo_rebuild_mark(const LocalRepo *repo, const char *pkgbase)
{
	return document_string(json_object_get(repo->notes, "rebuilds"), pkgbase);
}

char *local_repo_path(const LocalRepo *repo, const RepoPackage *package)
{
	return g_build_filename(package->folder ?: repo->folder, package->filename, NULL);
}

static void add_published(const LocalRepo *repo, json_t *published, const char *file)
{
	g_autofree char *version = NULL;
	g_autofree char *name = package_file_parse(file, &version);
	const RepoPackage *listed = name ? package_set_find(repo->packages, name) : NULL;

	if (name)
		json_object_set_new(document_object(published, name), version, json_true());
	if (listed)
		json_object_set_new(document_object(published, listed->base), version, json_true());
}

/* In a public repository every file counts, signed or not. */
static json_t *list_published(const LocalRepo *repo)
{
	json_t *published = json_object(), *sha256;
	const char *pruned;

	for (guint i = 0; i < repo->listing->folders->len; i++) {
		const char *folder = repo->listing->folders->pdata[i];
		g_autoptr(json_t) departures = departures_load(folder, NULL);
		g_auto(GStrv) files = folder_list(folder);

		for (char **file = files; *file; file++) {
			bool is_signature = g_str_has_suffix(*file, ".sig");

			if (is_signature)
				*strrchr(*file, '.') = '\0';
			if (is_signature || i > 0)
				add_published(repo, published, *file);
		}
		json_object_foreach(departures_pruned(departures), pruned, sha256)
			if (json_is_string(sha256) || i > 0)
				add_published(repo, published, pruned);
	}
	return published;
}

json_t *local_repo_published(LocalRepo *repo, const char *pkgbase, const char *const *pkgnames)
{
	g_autoptr(json_t) versions = json_object();

	if (!repo->published)
		repo->published = list_published(repo);
	json_object_update(versions, json_object_get(repo->published, pkgbase));
	for (; pkgnames && *pkgnames; pkgnames++)
		json_object_update(versions, json_object_get(repo->published, *pkgnames));

	g_auto(GStrv) sorted = document_sorted_keys(versions);
	return document_new_strings((const char *const *)sorted);
}

bool local_repo_exists(const char *folder)
{
	g_autofree char *database = repo_db_locate(folder, NULL);

	return !database || file_size(database) >= 0;
}

bool local_repo_is_signed(const char *folder)
{
	g_autofree char *database = repo_db_locate(folder, NULL);

	return database && signature_exists(database);
}

bool local_repo_refuse_unsigned(const char *folder, GError **error)
{
	return !local_repo_is_signed(folder) ||
	       error_set(error, ERROR_INPUT,
			 "the database in %s is signed, and would lose its signature\n"
			 "Give --sign, or use another repository.",
			 folder);
}

bool local_repo_refuse_unsigned_successor(const char *package, GError **error)
{
	return !signature_exists(package) ||
	       error_set(error, ERROR_INPUT,
			 "%s is signed, and an unsigned build does not take its place\n"
			 "Give --sign, or use another repository.",
			 package);
}

RepoPackage *local_repo_read_package(const char *path, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *sha256 = digest_of_file(path, error);
	g_autoptr(RepoEntry) entry = sha256 ? repo_entry_read(path, name, sha256, false, error) : NULL;

	return entry ? g_steal_pointer(&entry->package) : NULL;
}

static void put_package(GPtrArray *packages, RepoPackage *package)
{
	for (guint i = packages->len; i-- > 0;)
		if (g_str_equal(((RepoPackage *)packages->pdata[i])->name, package->name))
			g_ptr_array_remove_index(packages, i);
	g_ptr_array_add(packages, package);
}

json_t *local_repo_from_files(const json_t *files, GError **error)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);

	files_each(file, files) {
		const char *sha256 = file.sha256 ?: "";
		g_autofree char *path = store_path(sha256);
		g_autoptr(RepoEntry) entry = repo_entry_read(path, file.name, sha256, false, error);

		if (!entry)
			return NULL;
		put_package(packages, g_steal_pointer(&entry->package));
	}
	return repo_tree_new(packages, error);
}
