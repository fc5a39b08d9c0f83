/* A repository's database is the same whatever the porter has built. Each resolution takes out of its own
 * copy the packages whose files the porter's hold, and leads their dependents to those. */
#include "base/files.h"
#include "recipe/dependency.h"
#include "repo/database.h"
#include "root/stage0/stage0.h"

GStrv stage0_rival_names(const json_t *rivals)
{
	g_autoptr(json_t) all = json_object();
	const char *package;
	json_t *names;

	json_object_foreach((json_t *)rivals, package, names)
		document_each(name, names)
			json_object_set_new(all, json_string_value(name), json_true());
	return document_sorted_keys(all);
}

static bool is_asked_for(const char *name, const char *const *dependencies)
{
	for (; *dependencies; dependencies++) {
		g_autofree char *other = dependency_name(*dependencies);
		if (g_str_equal(other, name))
			return true;
	}
	return false;
}

/* Stage 0 is asked only for what the porter's packages do not satisfy, such as a newer version. */
static const char *evictor(const json_t *rivals, const char *package, const char *const *own,
			   const char *const *asked)
{
	document_each(rival, json_object_get(rivals, package)) {
		const char *name = json_string_value(rival);
		if (g_strv_contains(own, name) && !is_asked_for(name, asked) && !is_asked_for(package, asked))
			return name;
	}
	return NULL;
}

static char *depends_field(char **names)
{
	g_autofree char *lines = g_strjoinv("\n", names);

	return g_strconcat("%DEPENDS%\n", lines, "\n", NULL);
}

bool stage0_evict(const char *database, const json_t *rivals, const char *const *own,
		  const char *const *asked, GError **error)
{
	g_autoptr(GPtrArray) packages = repo_db_read(database, error);
	g_autoptr(GPtrArray) kept = g_ptr_array_new();

	for (unsigned i = 0; packages && i < packages->len; i++) {
		RepoPackage *package = packages->pdata[i];
		if (evictor(rivals, package->name, own, asked))
			continue;
		g_autofree char *before = depends_field(package->depends);
		for (char **need = package->depends; *need; need++) {
			char *name = g_strdup(evictor(rivals, *need, own, asked) ?: *need);
			g_free(*need);
			*need = name;
		}
		g_autofree char *after = depends_field(package->depends);
		GString *desc = g_string_new(package->desc);
		g_string_replace(desc, before, after, 1);
		g_free(package->desc);
		package->desc = g_string_free(desc, FALSE);
		g_ptr_array_add(kept, package);
	}
	return packages && folder_remove(database, error) && repo_db_write(kept, database, error);
}
