#include "cli/commands/port_check.h"

#include <string.h>

#include "base/files.h"
#include "cli/view/print.h"
#include "port/port.h"
#include "port/port_patch.h"
#include "recipe/recipe.h"

enum {
	SEARCH_DEPTH = 2 /* also finds PKGBASE/trunk and REPOSITORY/PKGBASE */
};

#define NO_RECIPE "no-recipe"

char *port_pkgbase_of(const char *recipe)
{
	char *literal = recipe_literal_pkgbase(recipe);
	g_autofree char *path = g_build_filename(recipe, ".SRCINFO", NULL);
	g_autofree char *absolute = g_canonicalize_filename(recipe, NULL);
	size_t size;

	if (literal)
		return literal;
	g_autofree char *text = file_read(path, SRCINFO_SIZE_LIMIT, &size, NULL);
	g_autoptr(Srcinfo) srcinfo = text ? srcinfo_parse(text, size, NULL) : NULL;
	if (g_str_has_suffix(absolute, "/trunk"))
		*strrchr(absolute, '/') = '\0';
	return srcinfo ? g_strdup(srcinfo_pkgbase(srcinfo)) : recipe_likely_pkgbase(recipe) ?: g_path_get_basename(absolute);
}

static bool has_file(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_exists(path);
}

static void find_recipes(GHashTable *recipes, const char *folder, const char *ports, int depth)
{
	g_autofree char *absolute = g_canonicalize_filename(folder, NULL);

	if (g_str_equal(absolute, ports))
		return;
	if (has_file(folder, "PKGBUILD")) {
		g_hash_table_replace(recipes, port_pkgbase_of(folder), g_strdup(folder));
		return;
	}
	g_auto(GStrv) names = depth < SEARCH_DEPTH ? folder_list(folder) : NULL;
	for (char **name = names; name && *name; name++) {
		g_autofree char *child = g_build_filename(folder, *name, NULL);
		if (**name != '.')
			find_recipes(recipes, child, ports, depth + 1);
	}
}

static json_t *judge(const Profile *profile, const char *pkgbase, const char *recipe, const char *port,
		     GError **error)
{
	g_autoptr(GString) notes = g_string_new(NULL);
	PatchVerdict verdict;

	if (recipe && !port_patch_check(profile, recipe, port, &verdict, notes, error))
		return NULL;
	const char *status = recipe ? patch_verdict_name(verdict) : NO_RECIPE;
	g_auto(GStrv) lines = g_strsplit(g_strchomp(notes->str), "\n", -1);

	return json_pack("{so ss so so}", "pkgbase", document_new_string(pkgbase), "status", status, "recipe",
			 document_new_string(recipe), "notes",
			 document_new_strings((const char *const *)lines));
}

static void print_verdicts(const json_t *verdicts)
{
	static const char *const kinds[][3] = {
		{ "applies", GREEN, "apply" },
		{ "fuzz", YELLOW, "apply with fuzz" },
		{ "upstream", YELLOW, "already upstream" },
		{ "fails", RED, "fail" },
		{ NO_RECIPE, "", "without a recipe" },
	};
	g_autoptr(GString) totals = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		int count = 0;
		document_each(verdict, verdicts) {
			if (!g_str_equal(document_text(verdict, "status"), kinds[i][0]))
				continue;
			g_auto(GStrv) notes = document_strings(json_object_get(verdict, "notes"));
			g_autofree char *joined = g_strjoinv("; ", notes);
			print(stdout, "%s%-10s" PLAIN "%s%s%s\n", kinds[i][1], kinds[i][0],
			      document_text(verdict, "pkgbase"), *joined ? ": " : "", joined);
			count++;
		}
		if (count)
			g_string_append_printf(totals, "%s%d %s", totals->len ? ", " : "", count,
					       kinds[i][2]);
	}
	fflush(stdout);
	print(stderr, GREEN "==>" PLAIN BOLD " Patches: %s" PLAIN "\n", totals->len ? totals->str : "none");
}

int port_check(const Profile *profile, const char *ports, const char *const *places, bool json,
	       GError **error)
{
	g_autoptr(GHashTable) recipes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *absolute = g_canonicalize_filename(ports, NULL);
	g_autofree char *patch_name = port_patch_name(profile);
	g_auto(GStrv) names = folder_list(ports);
	g_autoptr(json_t) verdicts = json_array();
	bool is_tree = false, ok = true;

	for (; *places; places++) {
		guint before = g_hash_table_size(recipes);
		is_tree |= !has_file(*places, "PKGBUILD");
		find_recipes(recipes, *places, absolute, 0);
		if (g_hash_table_size(recipes) == before && !has_file(*places, "PKGBUILD"))
			return error_set(error, ERROR_INPUT,
					 "there is no PKGBUILD in or below %s\nName the recipes' folders, or "
					 "the one that holds them.",
					 *places);
	}
	for (char **name = names; *name; name++) {
		g_autofree char *port = g_build_filename(ports, *name, NULL);
		const char *recipe = g_hash_table_lookup(recipes, *name);
		if (!has_file(port, patch_name) || (!recipe && !is_tree))
			continue;
		json_t *verdict = judge(profile, *name, recipe, port, error);
		if (!verdict)
			return ERROR_HOST;
		/* The build's patch refuses both. */
		ok &= !g_strv_contains(STRINGS("fails", "upstream"), document_text(verdict, "status"));
		json_array_append_new(verdicts, verdict);
	}
	g_autoptr(json_t) document = json_pack("{sb sO}", "ok", ok, "ports", verdicts);
	if (json)
		print_json(document);
	else
		print_verdicts(verdicts);
	return ok ? 0 : ERROR_FAILED;
}
