/* The part of a local repository that travels with a request. */
#include "store/tree.h"
#include "base/digest.h"
#include "base/files.h"
#include "repo/database.h"
#include "root/root.h"
#include "store/store.h"

json_t *repo_tree_new(const GPtrArray *packages, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);

	if (!scratch)
		return NULL;

	g_autofree char *database = g_build_filename(scratch, LOCAL_REPOSITORY_DATABASE, NULL);
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(json_t) files = json_array();
	g_autoptr(json_t) tree = json_array();

	for (guint i = 0; i < packages->len; i++) {
		RepoEntry entry = { packages->pdata[i] };

		g_ptr_array_add(entries, g_memdup2(&entry, sizeof(entry)));
		json_array_append_new(files, json_pack("{ss sI ss}", "path", entry.package->filename, "size",
						       (json_int_t)entry.package->size, "sha256",
						       entry.package->sha256));
	}
	tree_overlay(tree, files);
	if (!repo_db_rewrite(NULL, database, NULL, entries, false, error) ||
	    !tree_add_file(tree, LOCAL_REPOSITORY_DATABASE, database, error))
		return NULL;
	return g_steal_pointer(&tree);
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

	document_each(file, files) {
		g_autofree char *path = store_path(document_text(file, "sha256"));
		g_autoptr(RepoEntry) entry = repo_entry_read(path, document_text(file, "path"),
							     document_text(file, "sha256"), false, error);

		if (!entry)
			return NULL;
		put_package(packages, g_steal_pointer(&entry->package));
	}
	return repo_tree_new(packages, error);
}
