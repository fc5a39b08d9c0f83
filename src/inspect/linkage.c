#include "inspect/linkage.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "recipe/dependency.h"

#define BUILD_FOLDERS "/@(build|startdir|srcdest|pkgdest)"
#define SYSTEM_FOLDERS "/@(usr|opt|lib|lib32|lib64)"
#define RUNTIME_LIBRARIES "@(ld-*|ld|ld64|lib@(c|m|mvec|dl|rt|util|resolv|pthread|gcc_s|stdc++)).so.*"

bool linkage_is_library(const char *name)
{
	return g_str_has_suffix(name, ".so") || strstr(name, ".so.");
}

bool linkage_is_runtime(const char *name)
{
	return fnmatch(RUNTIME_LIBRARIES, name, FNM_EXTMATCH) == 0;
}

/* What follows $ORIGIN, or NULL. */
static const char *after_origin(const char *folder)
{
	if (g_str_has_prefix(folder, "$ORIGIN"))
		return folder + strlen("$ORIGIN");
	return g_str_has_prefix(folder, "${ORIGIN}") ? folder + strlen("${ORIGIN}") : NULL;
}

static bool climbs_out(const char *file, const char *relative)
{
	g_autofree char *folder = g_path_get_dirname(file);
	g_autofree char *path = g_strconcat(folder, relative, NULL);
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	int depth = 0;

	for (char **part = parts; *part && depth >= 0; part++)
		if (**part && !g_str_equal(*part, "."))
			depth += g_str_equal(*part, "..") ? -1 : 1;
	return depth < 0;
}

/* What is wrong with a folder, or NULL. */
static const char *judge_folder(const char *folder, const char *file)
{
	if (*folder != '/') {
		const char *relative = after_origin(folder);
		if (!relative)
			return "depends on the folder that the program is run from";
		return file && climbs_out(file, relative) ? "leads out of the root" : NULL;
	}
	g_autofree char *plain = g_canonicalize_filename(folder, "/");
	if (fnmatch(BUILD_FOLDERS, plain, FNM_EXTMATCH | FNM_LEADING_DIR) == 0)
		return "points into the build's folders";
	if (fnmatch(SYSTEM_FOLDERS, plain, FNM_EXTMATCH | FNM_LEADING_DIR) != 0)
		return "is outside the root's /usr, /opt and /lib";
	return NULL;
}

void linkage_check_search_path(Contents *contents, const char *path)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < contents->search_path->len && text->len < 1000; i++) {
		const char *folder = contents->search_path->pdata[i], *fault = judge_folder(folder, path);
		if (fault)
			g_string_append_printf(text, "%s'%.500s' %s", text->len ? "; " : "", folder, fault);
	}
	if (text->len)
		contents_note(contents, FINDING_RPATH, "RPATH %s", text->str);
}

static void read_database_line(json_t *package, const char *section, const char *line)
{
	g_autofree char *dependency = dependency_name(line);
	const char *slash = strrchr(line, '/');

	if (g_str_equal(section, "%NAME%"))
		json_array_insert_new(document_array(package, "provides"), 0, document_new_string(line));
	else if (g_str_equal(section, "%PROVIDES%"))
		json_array_append_new(document_array(package, "provides"), document_new_string(dependency));
	else if (g_str_equal(section, "%DEPENDS%"))
		json_array_append_new(document_array(package, "depends"), document_new_string(dependency));
	else if (g_str_equal(section, "%FILES%") && slash && linkage_is_library(slash + 1))
		json_array_append_new(document_array(package, "libraries"), document_new_string(slash + 1));
}

/* A line at a time: libalpm would hold every file name of every package. */
static void read_database_file(json_t *package, const char *database, const char *entry, const char *name)
{
	g_autofree char *path = g_build_filename(database, entry, name, NULL);
	FILE *file = fopen(path, "re");
	char line[PATH_MAX + 2], section[32] = "";

	while (file && fgets(line, sizeof(line), file)) {
		if (!*g_strchomp(line) || !*section)
			g_strlcpy(section, line, sizeof(section));
		else
			read_database_line(package, section, line);
	}
	if (file)
		fclose(file);
}

json_t *linkage_read_installed(const char *root, GError **error)
{
	g_autofree char *database = g_build_filename(root, "var/lib/pacman/local", NULL);
	g_auto(GStrv) entries = folder_list(database);

	if (!*entries) {
		error_set(error, ERROR_INPUT,
			  "there is no pacman database in %s\nName the top folder of a system.", database);
		return NULL;
	}
	json_t *installed = json_array();
	for (char **entry = entries; *entry; entry++) {
		g_autoptr(json_t) package = json_object();
		read_database_file(package, database, *entry, "desc");
		read_database_file(package, database, *entry, "files");
		if (json_object_get(package, "provides"))
			json_array_append(installed, package);
	}
	return installed;
}

static json_t *describe(const Collection *collection)
{
	json_t *package = json_object();
	g_autofree const char **libraries =
		(const char **)g_hash_table_get_keys_as_array(collection->libraries, NULL);

	for (guint i = 0; i < collection->provides->len; i++)
		json_array_append_new(document_array(package, "provides"),
				      document_new_string(collection->provides->pdata[i]));
	for (guint i = 0; i < collection->depends->len; i++)
		json_array_append_new(document_array(package, "depends"),
				      document_new_string(collection->depends->pdata[i]));
	json_object_set_new(package, "libraries", document_new_strings(libraries));
	return package;
}

/* Maps each string in the packages' lists of that key to the first package that has it. */
static GHashTable *index_by(const json_t *packages, const char *key)
{
	GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);

	document_each(package, packages)
		document_each(name, json_object_get(package, key))
			if (!g_hash_table_contains(index, json_string_value(name)))
				g_hash_table_insert(index, (char *)json_string_value(name), package);
	return index;
}

/* The package and all that it depends on. `*absent` is a dependency that nothing provides, if there is one.
 */
static json_t *closure_of(json_t *package, GHashTable *providers, const char **absent)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_t *closure = json_pack("[O]", package);

	document_each(member, closure) {
		document_each(name, json_object_get(member, "depends")) {
			json_t *provider = g_hash_table_lookup(providers, json_string_value(name));
			if (provider && g_hash_table_add(seen, provider))
				json_array_append(closure, provider);
			else if (!provider && member == package)
				*absent = json_string_value(name);
		}
	}
	return closure;
}

static void check_package(Scan *scan, const Collection *collection, json_t *package, GHashTable *providers,
			  GHashTable *owners)
{
	const char *absent = NULL;
	g_autoptr(json_t) closure = closure_of(package, providers, &absent);
	g_autoptr(GHashTable) reachable = index_by(closure, "libraries");
	g_autoptr(GList) needed =
		g_list_sort(g_hash_table_get_keys(collection->needed), (GCompareFunc)strcmp);

	for (const GList *item = needed; item; item = item->next) {
		const char *library = item->data;
		if (g_hash_table_contains(reachable, library))
			continue;
		const json_t *owner = g_hash_table_lookup(owners, library);
		const char *name = json_string_value(json_array_get(json_object_get(owner, "provides"), 0));
		g_autofree char *advice =
			name	 ? g_strdup_printf("; add %s to depends", name)
			: absent ? g_strdup_printf(", unless it is in %s, which is not installed", absent)
				 : g_strdup("");
		scan_add_finding(scan, FINDING_MISSING_LIBRARY, collection,
				 g_hash_table_lookup(collection->needed, library),
				 "needs %s, which neither the package nor its dependencies provide%s",
				 library, advice);
	}
}

bool linkage_has_needs(const Scan *scan)
{
	for (guint i = 0; i < scan->collections->len; i++)
		if (g_hash_table_size(((Collection *)scan->collections->pdata[i])->needed))
			return true;
	return false;
}

void linkage_check_needed(Scan *scan, const json_t *installed)
{
	g_autoptr(json_t) packages = json_array();

	for (guint i = 0; i < scan->collections->len; i++)
		json_array_append_new(packages, describe(scan->collections->pdata[i]));
	json_array_extend(packages, (json_t *)installed);

	g_autoptr(GHashTable) providers = index_by(packages, "provides");
	g_autoptr(GHashTable) owners = index_by(packages, "libraries");
	for (guint i = 0; i < scan->collections->len; i++)
		check_package(scan, scan->collections->pdata[i], json_array_get(packages, i), providers,
			      owners);
}
