#include "repo/package_set.h"

#include <string.h>

#include "recipe/dependency.h"

struct PackageSet {
	GPtrArray *packages;
	GHashTable *by_name;
	GHashTable *providers; /* provided name -> GPtrArray of RepoPackage */
};

void repo_package_free(RepoPackage *package)
{
	if (!package)
		return;
	g_free(package->name);
	g_free(package->version);
	g_strfreev(package->provides);
	g_strfreev(package->depends);
	g_free(package->base);
	g_free(package->arch);
	g_free(package->filename);
	g_free(package->sha256);
	g_free(package->desc);
	g_free(package);
}

json_t *repo_package_to_json(const RepoPackage *package)
{
	return json_pack("{so so so so}", "name", document_new_string(package->name), "version",
			 document_new_string(package->version), "provides",
			 document_new_strings((const char *const *)package->provides), "depends",
			 document_new_strings((const char *const *)package->depends));
}

RepoPackage *repo_package_from_json(const json_t *object)
{
	RepoPackage *package = g_new0(RepoPackage, 1);

	package->name = g_strdup(document_text(object, "name"));
	package->version = g_strdup(document_text(object, "version"));
	package->provides = document_strings(json_object_get(object, "provides"));
	package->depends = document_strings(json_object_get(object, "depends"));
	return package;
}

PackageSet *package_set_new(void)
{
	PackageSet *set = g_new0(PackageSet, 1);

	set->packages = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);
	set->by_name = g_hash_table_new(g_str_hash, g_str_equal);
	set->providers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	return set;
}

void package_set_free(PackageSet *set)
{
	if (!set)
		return;
	g_hash_table_unref(set->providers);
	g_hash_table_unref(set->by_name);
	g_ptr_array_unref(set->packages);
	g_free(set);
}

void package_set_add(PackageSet *set, RepoPackage *package)
{
	if (package_set_find(set, package->name)) {
		repo_package_free(package);
		return;
	}
	g_ptr_array_add(set->packages, package);
	g_hash_table_insert(set->by_name, package->name, package);
	for (char **provision = package->provides; *provision; provision++) {
		g_autofree char *name = dependency_name(*provision);

		if (!g_hash_table_contains(set->providers, name))
			g_hash_table_insert(set->providers, g_strdup(name), g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(set->providers, name), package);
	}
}

const GPtrArray *package_set_list(const PackageSet *set)
{
	return set->packages;
}

const RepoPackage *package_set_find(const PackageSet *set, const char *name)
{
	return g_hash_table_lookup(set->by_name, name);
}

const RepoPackage *package_set_satisfier(const PackageSet *set, const char *dependency)
{
	g_autofree char *name = dependency_name(dependency);
	const RepoPackage *named = package_set_find(set, name);
	g_autofree char *itself = named ? g_strconcat(name, "=", named->version, NULL) : NULL;

	if (named && dependency_is_met(dependency, itself))
		return named;

	/* By name, so that the choice does not depend on which was added last. */
	const GPtrArray *providers = g_hash_table_lookup(set->providers, name);
	const RepoPackage *first = NULL;

	for (guint i = 0; providers && i < providers->len; i++) {
		const RepoPackage *package = providers->pdata[i];

		for (char **provision = package->provides; *provision; provision++)
			if (dependency_is_met(dependency, *provision) &&
			    (!first || strcmp(package->name, first->name) < 0))
				first = package;
	}
	return first;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(RepoPackage *const *)left)->name, (*(RepoPackage *const *)right)->name);
}

GPtrArray *package_set_satisfiers(const PackageSet *set, const char *dependency)
{
	g_autofree char *name = dependency_name(dependency);
	const GPtrArray *providers = g_hash_table_lookup(set->providers, name);
	const RepoPackage *best = package_set_satisfier(set, dependency);
	GPtrArray *all = g_ptr_array_new();

	for (guint i = 0; providers && i < providers->len; i++) {
		RepoPackage *package = providers->pdata[i];

		for (char **provision = package->provides; *provision && package != best; provision++)
			if (dependency_is_met(dependency, *provision))
				g_ptr_array_add(all, package);
	}
	g_ptr_array_sort(all, compare_names);
	if (best)
		g_ptr_array_insert(all, 0, (void *)best);
	return all;
}

GPtrArray *package_set_closure(const PackageSet *set, const PackageSet *behind, const GPtrArray *dependencies)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *closure = g_ptr_array_new();

	g_ptr_array_extend(queue, (GPtrArray *)dependencies, NULL, NULL);
	for (guint i = 0; i < queue->len; i++) {
		const RepoPackage *own = package_set_satisfier(set, queue->pdata[i]);
		const RepoPackage *package =
			own || !behind ? own : package_set_satisfier(behind, queue->pdata[i]);

		if (!package || !g_hash_table_add(seen, (void *)package))
			continue;
		if (own)
			g_ptr_array_add(closure, (void *)own);
		for (char **dependency = package->depends; *dependency; dependency++)
			g_ptr_array_add(queue, *dependency);
	}
	g_ptr_array_sort(closure, compare_names);
	return closure;
}
