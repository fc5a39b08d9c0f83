/* The part of a local repository that travels with a request. */
#include "base/files.h"
#include "base/store.h"
#include "base/tree.h"
#include "root/local_repo_db.h"
#include "root/root.h"

json_t *repo_tree_new(const GPtrArray *packages, GError **error)
{
	g_autofree char *incoming = store_incoming(error);
	g_autoptr(Scratch) scratch = incoming ? scratch_new(incoming, error) : NULL;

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

static void put_package(GPtrArray *packages, RepoPackage *package)
{
	for (guint i = packages->len; i-- > 0;)
		if (g_str_equal(((RepoPackage *)packages->pdata[i])->name, package->name))
			g_ptr_array_remove_index(packages, i);
	g_ptr_array_add(packages, package);
}

json_t *local_repo_extend(const json_t *tree, const json_t *added, GError **error)
{
	const char *sha256 = document_string(tree_find(tree, LOCAL_REPOSITORY_DATABASE), "sha256");
	g_autofree char *database = sha256 ? store_path(sha256) : NULL;
	g_autoptr(GPtrArray) packages = repo_db_read(database ? database : "", error);

	if (!packages)
		return NULL;
	document_each(file, added) {
		g_autofree char *path = store_path(document_text(file, "sha256"));
		g_autoptr(RepoEntry) entry = repo_entry_read(path, document_text(file, "path"),
							     document_text(file, "sha256"), false, error);

		if (!entry)
			return NULL;
		put_package(packages, g_steal_pointer(&entry->package));
	}
	return repo_tree_new(packages, error);
}
