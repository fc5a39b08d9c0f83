#include "recipe/port_draft.h"

#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/tree.h"
#include "recipe/port.h"
#include "recipe/recipe.h"

/* What editors and patch leave beside a file. */
#define LITTER_PATTERN "(~|\\.orig|\\.sw[op]|^\\.SRCINFO)$|(^|/)\\.?#"

char *port_draft_path(const Profile *profile, const char *port)
{
	g_autofree char *absolute = g_canonicalize_filename(port, NULL);
	g_autofree char *pkgbase = g_path_get_basename(absolute);
	g_autofree char *digest = digest_of_data(absolute, strlen(absolute));
	g_autofree char *name = g_strdup_printf("%s-%s-%.8s", pkgbase, profile->arch, digest);

	return paths_state("drafts", name, NULL);
}

/* The port's files, less its patch. */
static json_t *read_overlay(const Profile *profile, const char *port, GError **error)
{
	g_autofree char *name = port_patch_name(profile);
	json_t *tree = file_exists(port) ? recipe_port_tree(port, error) : json_array();

	for (size_t i = json_array_size(tree); i > 0; i--)
		if (g_str_equal(document_text(json_array_get(tree, i - 1), "path"), name))
			json_array_remove(tree, i - 1);
	return tree;
}

static bool write_part(const json_t *tree, const char *draft, const char *part, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, part, NULL);

	return tree_write(tree, folder, -1, -1, error);
}

bool port_draft_open(const Profile *profile, const char *recipe, const char *port, const char *draft,
		     PatchVerdict *verdict, GString *notes, GError **error)
{
	g_autofree char *parent = g_path_get_dirname(draft);
	g_autoptr(json_t) original = recipe_tree(recipe, error);
	g_autoptr(json_t) overlay = original ? read_overlay(profile, port, error) : NULL;
	g_autoptr(Scratch) scratch = overlay ? scratch_new(parent, error) : NULL;

	if (!scratch)
		return false;
	g_autofree char *edit = g_build_filename(scratch, "edit", NULL);
	return write_part(original, scratch, "recipe", error) &&
	       write_part(overlay, scratch, "port", error) && write_part(original, scratch, "edit", error) &&
	       write_part(overlay, scratch, "edit", error) &&
	       port_patch_apply(profile, port, edit, verdict, notes, error) &&
	       file_rename(scratch, draft, error);
}

typedef struct {
	const Profile *profile;
	const char *draft;
	json_t *recipe, *port, *edit; /* trees */
	GString *patch;
	json_t *changed; /* the tree of files for the port's folder */
} Comparison;

static json_t *read_part(const char *draft, const char *part, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, part, NULL);

	return recipe_port_tree(folder, error);
}

static bool add_diff(Comparison *comparison, const char *part, const char *path, GError **error)
{
	g_autofree char *old_file = g_build_filename(comparison->draft, part, path, NULL);
	g_autofree char *new_file = g_build_filename(comparison->draft, "edit", path, NULL);

	return port_patch_diff(comparison->profile, path, old_file, new_file, comparison->patch, error);
}

static bool compare(Comparison *comparison, GError **error)
{
	document_each(entry, comparison->edit) {
		const char *path = document_text(entry, "path");
		json_t *of_port = tree_find(comparison->port, path);
		json_t *of_recipe = tree_find(comparison->recipe, path);

		if (json_equal(entry, of_port ? of_port : of_recipe))
			continue;
		if (g_str_has_suffix(path, ".rej"))
			return error_set(error, ERROR_FAILED,
					 "%s/edit/%s holds hunks that did not fit\nMake those changes by "
					 "hand, and delete that file.",
					 comparison->draft, path);
		if (of_recipe && !of_port && !add_diff(comparison, "recipe", path, error))
			return false;
		if (of_port || (!of_recipe && !g_regex_match_simple(LITTER_PATTERN, path, 0, 0)))
			json_array_append(comparison->changed, entry);
	}
	document_each(entry, comparison->recipe) {
		const char *path = document_text(entry, "path");
		if (!tree_find(comparison->edit, path) && !add_diff(comparison, "recipe", path, error))
			return false;
	}
	return true;
}

static void remove_from_port(const char *port, const char *name, GString *notes)
{
	g_autofree char *path = g_build_filename(port, name, NULL);

	if (unlink(path) == 0)
		g_string_append_printf(notes, "Removed %s\n", path);
}

static bool write_port(const Comparison *comparison, const char *port, GString *notes, GError **error)
{
	g_autofree char *name = port_patch_name(comparison->profile);
	g_autofree char *path = g_build_filename(port, name, NULL);

	if (!tree_write(comparison->changed, port, -1, -1, error))
		return false;
	document_each(entry, comparison->changed)
		g_string_append_printf(notes, "Wrote %s/%s\n", port, document_text(entry, "path"));
	document_each(entry, comparison->port)
		if (!tree_find(comparison->edit, document_text(entry, "path")))
			remove_from_port(port, document_text(entry, "path"), notes);
	if (comparison->patch->len) {
		g_string_append_printf(notes, "Wrote %s\n", path);
		return file_write(path, comparison->patch->str, -1, 0644, error);
	}
	remove_from_port(port, name, notes);
	/* This succeeds only if the port has nothing left. */
	rmdir(port);
	return true;
}

bool port_draft_save(const Profile *profile, const char *draft, const char *port, GString *notes,
		     GError **error)
{
	g_autoptr(json_t) recipe = read_part(draft, "recipe", error);
	g_autoptr(json_t) overlay = recipe ? read_part(draft, "port", error) : NULL;
	g_autoptr(json_t) edit = overlay ? read_part(draft, "edit", error) : NULL;
	g_autoptr(json_t) changed = json_array();
	g_autoptr(GString) patch = g_string_new(NULL);
	Comparison comparison = { profile, draft, recipe, overlay, edit, patch, changed };

	return edit && compare(&comparison, error) && write_port(&comparison, port, notes, error) &&
	       folder_remove(draft, error);
}
