/* Finds the recipes, and reads their .SRCINFO files. */
#include "driver/farm/survey/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/secrets.h"
#include "driver/farm/plan/plan.h"
#include "port/lists.h"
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

static bool note_blacklisted(Survey *survey, const char *pkgbase)
{
	if (!pkgbase || !g_hash_table_contains(survey->blacklist, pkgbase))
		return false;

	json_t *entry = json_object();
	plan_entry_pkgbase_set(entry, pkgbase);
	plan_blacklisted_list_set(entry, PORT_BLACKLIST);
	json_array_append_new(survey->blacklisted, entry);
	return true;
}

/* A name that is spelt out spares the job that would read the recipe. */
static void add_recipe(Survey *survey, const char *folder)
{
	g_autofree char *pkgbase =
		g_hash_table_size(survey->blacklist) ? recipe_literal_pkgbase(folder) : NULL;

	if (note_blacklisted(survey, pkgbase))
		return;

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
	survey->explanations = json_object();
	survey->base = g_new0(char *, 1);
	survey->blacklisted = json_array();
	survey->unreadable = json_array();
	if (!(survey->blacklist = port_blacklist_load(ports, error)))
		return NULL;
	for (const char *const *operand = operands; *operand; operand++) {
		bool is_passed_over = ports && operands[1] && folder_is_same(*operand, ports);

		if (!is_passed_over && !add_operand(survey, *operand, marker, error))
			return NULL;
	}
	return g_steal_pointer(&survey);
}

bool survey_is_folder_of_recipes(const char *folder)
{
	g_auto(GStrv) folders =
		has_file(folder, "PKGBUILD") ? NULL : recipe_find_all(folder, "PKGBUILD", NULL, NULL);

	return folders;
}

void survey_free(Survey *survey)
{
	g_free(survey->arch);
	g_free(survey->ports);
	g_hash_table_unref(survey->by_pkgbase);
	g_ptr_array_unref(survey->recipes);
	package_set_free(survey->given);
	package_set_free(survey->upstream);
	json_decref(survey->explanations);
	g_strfreev(survey->base);
	g_clear_pointer(&survey->blacklist, g_hash_table_unref);
	json_decref(survey->blacklisted);
	json_decref(survey->unreadable);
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

		if (!read_srcinfo(recipe, recipe->folder, &recipe->fault) || !ports)
			continue;

		g_autofree char *port = g_build_filename(ports, srcinfo_pkgbase(recipe->srcinfo), NULL);
		if (has_file(port, SRCINFO_FILE)) {
			read_srcinfo(recipe, port, &recipe->fault);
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

static void note_unreadable(Survey *survey, const Recipe *recipe)
{
	json_t *entry = json_object();
	g_autofree char *message = secrets_hide(NULL, recipe->fault->message);

	plan_unreadable_path_set(entry, recipe->folder);
	plan_unreadable_message_set(entry, message);
	json_array_append_new(survey->unreadable, entry);
}

/* Whether the recipe stays. */
static bool admit(Survey *survey, Recipe *recipe, GError **clash)
{
	const char *pkgbase = recipe->srcinfo ? srcinfo_pkgbase(recipe->srcinfo) : NULL;
	const Recipe *earlier = pkgbase ? g_hash_table_lookup(survey->by_pkgbase, pkgbase) : NULL;

	if ((earlier && folder_is_same(earlier->folder, recipe->folder)) || note_blacklisted(survey, pkgbase))
		return false;
	if (recipe->fault)
		note_unreadable(survey, recipe);
	/* The name of one with a fault may be only its folder's. */
	if (recipe->fault && (!survey->tries_faulty || !pkgbase || earlier)) {
		survey->status = MAX(survey->status, error_exit_status(recipe->fault));
		return false;
	}
	if (earlier && !*clash)
		error_set(clash, ERROR_INPUT, "%s and %s are both recipes for %s\nName only one of them.",
			  earlier->folder, recipe->folder, pkgbase);
	if (earlier)
		return false;
	recipe->has_port = has_port(survey->ports, pkgbase);
	g_hash_table_insert(survey->by_pkgbase, (char *)pkgbase, recipe);
	return true;
}

/* That of a lone recipe, or one that lies in the command, such as a bad file for -I. */
static const char *find_common_fault(const Survey *survey)
{
	const json_t *first = json_array_get(survey->unreadable, 0);

	document_each(entry, survey->unreadable)
		if (!g_str_equal(plan_unreadable_message(entry), plan_unreadable_message(first)))
			return NULL;
	return first && !survey->recipes->len ? plan_unreadable_message(first) : NULL;
}

bool survey_index(Survey *survey, GError **error)
{
	g_autoptr(GPtrArray) all = g_steal_pointer(&survey->recipes);
	GError *clash = NULL;

	survey->recipes = g_ptr_array_new_with_free_func((GDestroyNotify)recipe_free);
	g_ptr_array_set_free_func(all, NULL);
	for (guint i = 0; i < all->len; i++)
		if (admit(survey, all->pdata[i], &clash))
			g_ptr_array_add(survey->recipes, all->pdata[i]);
		else
			recipe_free(all->pdata[i]);
	if (clash) {
		g_propagate_error(error, clash);
		return false;
	}

	const char *fault = find_common_fault(survey);
	return !fault || error_set(error, survey->status, "%s", fault);
}
