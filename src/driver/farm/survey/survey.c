/* Finds the recipes, and reads their .SRCINFO files. */
#include "driver/farm/survey/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "port/port.h"
#include "recipe/recipe.h"

#define SRCINFO_FILE ".SRCINFO"

static void recipe_free(Recipe *recipe)
{
	g_free(recipe->folder);
	srcinfo_free(recipe->srcinfo);
	json_decref(recipe->request);
	json_decref(recipe->ingredients);
	json_decref(recipe->recalled);
	g_clear_error(&recipe->fault);
	g_free(recipe);
}

static bool has_file(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_exists(path);
}

static void add_recipe(Survey *survey, const char *folder)
{
	Recipe *recipe = g_new0(Recipe, 1);

	recipe->folder = g_strdup(folder);
	g_ptr_array_add(survey->recipes, recipe);
}

static bool add_operand(Survey *survey, const char *operand, const char *marker, GError **error)
{
	g_auto(GStrv) folders = recipe_find_all(operand, marker, survey->ports, error);

	for (char **folder = folders; folder && *folder; folder++)
		add_recipe(survey, *folder);
	return folders;
}

Survey *survey_new(const char *arch, bool nocheck, const char *const *operands, const char *marker,
		   const char *ports, GError **error)
{
	g_autoptr(Survey) survey = g_new0(Survey, 1);

	survey->arch = g_strdup(arch);
	survey->ports = g_strdup(ports);
	survey->nocheck = nocheck;
	survey->recipes = g_ptr_array_new_with_free_func((GDestroyNotify)recipe_free);
	survey->by_pkgbase = g_hash_table_new(g_str_hash, g_str_equal);
	survey->given = package_set_new();
	survey->upstream = package_set_new();
	survey->base = g_new0(char *, 1);
	for (const char *const *operand = operands; *operand; operand++) {
		bool is_passed_over = ports && operands[1] && folder_is_same(*operand, ports);

		if (!is_passed_over && !add_operand(survey, *operand, marker, error))
			return NULL;
	}
	return g_steal_pointer(&survey);
}

bool survey_is_folder_of_recipes(const char *folder)
{
	if (has_file(folder, "PKGBUILD"))
		return false;

	g_autoptr(Survey) survey = survey_new("", false, STRINGS(folder), "PKGBUILD", NULL, NULL);
	return survey;
}

void survey_free(Survey *survey)
{
	g_free(survey->arch);
	g_free(survey->ports);
	g_hash_table_unref(survey->by_pkgbase);
	g_ptr_array_unref(survey->recipes);
	package_set_free(survey->given);
	package_set_free(survey->upstream);
	g_strfreev(survey->base);
	g_free(survey);
}

static bool read_srcinfo(Recipe *recipe, const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, SRCINFO_FILE, NULL);
	size_t size;
	g_autofree char *text = file_read(path, SRCINFO_SIZE_LIMIT, &size, error);

	if (!text && !file_exists(path)) {
		g_clear_error(error);
		return error_set(error, ERROR_INPUT,
				 "%s has no " SRCINFO_FILE "\nLeave out --trust-srcinfo, or write one with "
				 "`makepkg --printsrcinfo > " SRCINFO_FILE "`.",
				 folder);
	}
	if (!text)
		return false;
	srcinfo_free(recipe->srcinfo);
	recipe->srcinfo = srcinfo_parse(text, size, error);
	if (!recipe->srcinfo)
		g_prefix_error(error, "%s: ", folder);
	return recipe->srcinfo;
}

bool survey_trust_srcinfo(Survey *survey, const char *patch_name, Reporter *reporter, GError **error)
{
	const char *ports = survey->ports;
	const char *example = NULL;
	unsigned unapplied = 0;

	for (guint i = 0; i < survey->recipes->len; i++) {
		Recipe *recipe = survey->recipes->pdata[i];

		if (!read_srcinfo(recipe, recipe->folder, error))
			return false;
		if (!ports)
			continue;

		g_autofree char *port = g_build_filename(ports, srcinfo_pkgbase(recipe->srcinfo), NULL);
		if (has_file(port, SRCINFO_FILE)) {
			if (!read_srcinfo(recipe, port, error))
				return false;
		} else if (has_file(port, patch_name) || has_file(port, "PKGBUILD")) {
			example = srcinfo_pkgbase(recipe->srcinfo);
			unapplied++;
		}
	}
	if (example)
		reporter_warn(
			reporter,
			"--trust-srcinfo does not apply ports, which may change the dependencies of %s%s",
			example, unapplied > 1 ? " and others" : "");
	return survey_index(survey, error);
}

static bool has_port(const char *ports, const char *pkgbase)
{
	g_autofree char *port = ports ? port_find(ports, pkgbase) : NULL;
	g_auto(GStrv) names = port ? folder_list(port) : NULL;

	for (char **name = names; name && *name; name++)
		if (**name != '.' && !g_str_equal(*name, PORT_SETTINGS_FILE))
			return true;
	return false;
}

bool survey_index(Survey *survey, GError **error)
{
	g_autoptr(GPtrArray) all = g_steal_pointer(&survey->recipes);

	survey->recipes = g_ptr_array_new_with_free_func((GDestroyNotify)recipe_free);
	g_ptr_array_set_free_func(all, NULL);

	bool ok = true;
	for (guint i = 0; i < all->len; i++) {
		Recipe *recipe = all->pdata[i];
		const char *pkgbase = srcinfo_pkgbase(recipe->srcinfo);
		const Recipe *earlier = g_hash_table_lookup(survey->by_pkgbase, pkgbase);

		if (!earlier) {
			recipe->has_port = has_port(survey->ports, pkgbase);
			g_hash_table_insert(survey->by_pkgbase, (char *)pkgbase, recipe);
			g_ptr_array_add(survey->recipes, recipe);
			continue;
		}
		if (ok && !folder_is_same(earlier->folder, recipe->folder))
			ok = error_set(error, ERROR_INPUT,
				       "%s and %s are both recipes for %s\nName only one of them.",
				       earlier->folder, recipe->folder, pkgbase);
		recipe_free(recipe);
	}
	return ok;
}
