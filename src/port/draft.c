#include "port/draft.h"

#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "model/items.h"
#include "port/patch.h"
#include "port/recipe_files.h"
#include "store/tree.h"

/* What editors and patch leave beside a file. The groups make up that file's path. */
#define BACKUP_PATTERN "^(.*/|)(?|(.+)(?:~|\\.orig)|\\.(.+)\\.sw[op]|#(.+)#|\\.#(.+))$"

typedef struct {
	const char *folder;
	PortPatch *patch; /* as it was */
	PatchVerdict verdict;
	json_t *recipe, *port; /* trees; the port's is without its patch */
	json_t *opened;	       /* what `edit` began as */
	json_t *edit;
} Draft;

static void draft_clear(Draft *draft)
{
	g_clear_pointer(&draft->patch, port_patch_free);
	json_decref(draft->recipe);
	json_decref(draft->port);
	json_decref(draft->opened);
	json_decref(draft->edit);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

char *port_draft_path(const Profile *profile, const char *port)
{
	g_autofree char *absolute = g_canonicalize_filename(port, NULL);
	g_autofree char *pkgbase = g_path_get_basename(absolute);
	g_autofree char *digest = digest_of_data(absolute, strlen(absolute));
	g_autofree char *name = g_strdup_printf("%s-%s-%.8s", pkgbase, profile->arch, digest);

	return paths_state("drafts", name, NULL);
}

static json_t *read_part(const char *draft, const char *part, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, part, NULL);

	return file_exists(folder) ? tree_from_folder(folder, NULL, error) : json_array();
}

static bool write_part(const json_t *tree, const char *draft, const char *part, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, part, NULL);

	return tree_write(tree, folder, -1, -1, error);
}

static json_t *lay_over(const json_t *lower, const json_t *upper)
{
	json_t *tree = json_deep_copy(lower);

	tree_overlay(tree, upper);
	return tree;
}

/* What the patch, if any, makes of a tree. */
static json_t *patch_tree(const PortPatch *patch, const json_t *tree, GError **error)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), error);

	return scratch && tree_write(tree, scratch, -1, -1, error) &&
			       (!patch || port_patch_apply(patch, scratch, error))
		       ? tree_from_folder(scratch, NULL, error)
		       : NULL;
}

static bool load(Draft *draft, const Profile *profile, GString *notes, GError **error)
{
	g_autofree char *recipe = g_build_filename(draft->folder, "recipe", NULL);
	g_autofree char *port = g_build_filename(draft->folder, "port", NULL);
	g_autoptr(GString) unwanted = g_string_new(NULL);

	if (!(draft->recipe = read_part(draft->folder, "recipe", error)) ||
	    !(draft->port = read_part(draft->folder, "port", error)) ||
	    !(draft->edit = read_part(draft->folder, "edit", error)) ||
	    !(draft->patch = port_patch_load(profile, port, error)) ||
	    !port_patch_check(profile, recipe, port, &draft->verdict, notes ?: unwanted, error))
		return false;
	tree_remove(draft->port, draft->patch->name);
	g_autoptr(json_t) base = lay_over(draft->recipe, draft->port);
	draft->opened = patch_tree(draft->verdict == PATCH_UPSTREAM ? NULL : draft->patch, base, error);
	return draft->opened != NULL;
}

static const char *find_reject(const Draft *draft, const json_t *tree)
{
	files_each(entry, tree) {
		const char *path = entry.name;
		if (g_str_has_suffix(path, ".rej") &&
		    !json_equal(entry.document, tree_find(draft->recipe, path)) &&
		    !json_equal(entry.document, tree_find(draft->port, path)))
			return path;
	}
	return NULL;
}

bool port_draft_open(const Profile *profile, const char *recipe, const char *port, const char *folder,
		     PatchVerdict *verdict, GString *notes, GError **error)
{
	g_autofree char *parent = g_path_get_dirname(folder);
	g_auto(RecipeFiles) files = { profile, recipe, file_exists(port) ? port : NULL };
	g_autoptr(PortPatch) patch =
		recipe_files_read(&files, error) ? port_patch_load(profile, port, error) : NULL;
	g_autoptr(Scratch) scratch = patch ? scratch_new(parent, error) : NULL;
	g_auto(Draft) draft = { scratch };

	if (!scratch || !write_part(files.recipe_tree, scratch, "recipe", error) ||
	    !write_part(files.port_tree, scratch, "port", error))
		return false;
	/* The port's patch may be a link, which would lead nowhere from here. */
	g_autofree char *copy = g_build_filename(scratch, "port", patch->name, NULL);
	if (!file_write(copy, patch->text->str, (gssize)patch->text->len, 0644, error) ||
	    !load(&draft, profile, notes, error))
		return false;
	*verdict = find_reject(&draft, draft.opened) ? PATCH_FAILS : draft.verdict;
	return write_part(draft.opened, scratch, "edit", error) && file_rename(scratch, folder, error);
}

bool port_draft_has_edits(const Profile *profile, const char *folder)
{
	g_auto(Draft) draft = { folder };

	return file_exists(folder) &&
	       (!load(&draft, profile, NULL, NULL) || !json_equal(draft.edit, draft.opened));
}

static bool is_same(const json_t *one, const json_t *other)
{
	return one == other || json_equal(one, other);
}

static bool is_litter(const Draft *draft, const char *path)
{
	g_autoptr(GRegex) backup = g_regex_new(BACKUP_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autofree char *original = g_regex_replace(backup, path, -1, 0, "\\1\\2", 0, NULL);
	g_autofree char *edit = g_build_filename(draft->folder, "edit", NULL);
	g_autofree char *pkgbuild = file_read_beneath(edit, "PKGBUILD", PATCH_SIZE_LIMIT, NULL, NULL);

	return !tree_find(draft->opened, path) && !strstr(pkgbuild ?: "", path) &&
	       (g_str_equal(path, ".SRCINFO") ||
		(!g_str_equal(original, path) && tree_find(draft->opened, original)));
}

/* Drops what editors left, and refuses what a port cannot hold. */
static bool tidy(const Profile *profile, Draft *draft, GString *notes, GError **error)
{
	g_autofree char *edit = g_build_filename(draft->folder, "edit", NULL);
	g_auto(RecipeFiles) sent = { profile, edit, .is_draft = true };
	g_autoptr(json_t) entries = json_copy(draft->edit);
	const char *reject = find_reject(draft, draft->edit);

	if (reject)
		return error_set(error, ERROR_FAILED,
				 "%s/%s holds hunks that did not fit\nMake those changes by hand, and delete "
				 "that file.",
				 edit, reject);
	if (!recipe_files_read(&sent, error))
		return false;
	files_each(entry, entries) {
		const char *path = entry.name;

		if (is_litter(draft, path)) {
			g_string_append_printf(notes, "Left out %s\n", path);
			tree_remove(draft->edit, path);
		} else if (!tree_find(draft->opened, path) &&
			   (g_str_equal(path, draft->patch->name) ||
			    (strchr(path, '/') && !tree_find(sent.recipe_tree, path)))) {
			return error_set(error, ERROR_FAILED,
					 "%s/%s would never reach a build from the port\nRename it, or take "
					 "it out of the draft.",
					 edit, path);
		}
	}
	return true;
}

/* What the patch made or changed stays in the patch, which is for one architecture only. */
static bool belongs_to_patch(const Draft *draft, const char *path)
{
	for (guint i = 0; i < draft->patch->outline->parts->len; i++) {
		const PatchPart *part = draft->patch->outline->parts->pdata[i];
		if (g_strcmp0(part->new_path, path) == 0 || g_strcmp0(part->old_path, path) == 0)
			return true;
	}
	return tree_find(draft->recipe, path) && !tree_find(draft->port, path);
}

/* The tree of the port's own files, as it is to be. */
static json_t *choose_files(const Draft *draft)
{
	json_t *files = json_array();

	files_each(entry, draft->port)
		if (belongs_to_patch(draft, entry.name))
			json_array_append(files, entry.document);
	files_each(entry, draft->edit) {
		const char *path = entry.name;
		const json_t *base = tree_find(draft->port, path) ?: tree_find(draft->recipe, path);
		g_autoptr(json_t) one = json_pack("[O]", entry.document);

		if (!belongs_to_patch(draft, path) ||
		    (!is_same(entry.document, tree_find(draft->opened, path)) &&
		     !patch_can_change(base, entry.document)))
			tree_overlay(files, one);
	}
	return files;
}

/* The patch that is there if it still gives the draft exactly, or else a new one that patch has tried. */
static GString *choose_patch(const Profile *profile, const Draft *draft, const json_t *files, GError **error)
{
	g_autoptr(json_t) base = lay_over(draft->recipe, files);
	g_autoptr(json_t) by_old =
		draft->verdict == PATCH_EXACT ? patch_tree(draft->patch, base, NULL) : NULL;

	if (json_equal(by_old, draft->edit))
		return g_string_new_len(draft->patch->text->str, (gssize)draft->patch->text->len);
	g_autofree char *text = patch_write(draft->patch->outline, base, draft->edit, error);
	g_autoptr(Scratch) scratch = text ? scratch_new(g_get_tmp_dir(), error) : NULL;
	g_autofree char *path = scratch ? g_build_filename(scratch, draft->patch->name, NULL) : NULL;
	g_autoptr(PortPatch) patch = path && file_write(path, text, -1, 0644, error)
					     ? port_patch_load(profile, scratch, error)
					     : NULL;
	g_autoptr(json_t) by_new = patch ? patch_tree(patch, base, error) : NULL;

	if (json_equal(by_new, draft->edit))
		return g_string_new(text);
	if (by_new)
		error_set(error, ERROR_FAILED,
			  "no patch could be written that gives just what is in %s/edit\nThe port is "
			  "unchanged. Edit its %s by hand.",
			  draft->folder, draft->patch->name);
	return NULL;
}

static bool refuse_newer(const Draft *draft, const char *port, const char *path, GError **error)
{
	return error_set(
		error, ERROR_FAILED,
		"%s/%s has changed since the draft began, so nothing was written\nYour edits are in %s/edit. "
		"Copy that folder, start anew with 'pkgferry port edit --discard', and make them again.",
		port, path, draft->folder);
}

/* Each file to write or remove must be as the draft found it, or already as it is to be. */
static bool check_port(const Profile *profile, const Draft *draft, const json_t *files, const char *port,
		       GError **error)
{
	g_autoptr(PortPatch) patch = port_patch_load(profile, port, error);
	g_autoptr(json_t) today = patch ? read_part(port, NULL, error) : NULL;
	g_autoptr(json_t) all = json_deep_copy(draft->port);

	if (!today)
		return false;
	if (!g_string_equal(patch->text, draft->patch->text))
		return refuse_newer(draft, port, patch->name, error);
	json_array_extend(all, (json_t *)files);
	files_each(entry, all) {
		const char *path = entry.name;
		const json_t *was = tree_find(draft->port, path), *is = tree_find(today, path),
			     *wanted = tree_find(files, path);

		if (!is_same(was, wanted) && !is_same(is, was) && !is_same(is, wanted))
			return refuse_newer(draft, port, path, error);
	}
	/* A file also displaces a folder of its name, and the reverse. */
	g_autoptr(json_t) merged = lay_over(today, files);
	files_each(entry, today) {
		const char *path = entry.name;
		if (!tree_find(merged, path) && !json_equal(entry.document, tree_find(draft->port, path)))
			return refuse_newer(draft, port, path, error);
	}
	return true;
}

static void remove_from_port(const char *port, const char *name, GString *notes)
{
	g_autofree char *path = g_build_filename(port, name, NULL);

	if (unlink(path) == 0)
		g_string_append_printf(notes, "Removed %s\n", path);
}

static bool write_port(const Draft *draft, const json_t *files, const GString *patch, const char *port,
		       GString *notes, GError **error)
{
	g_autofree char *path = g_build_filename(port, draft->patch->name, NULL);
	g_autoptr(json_t) changed = json_array();

	files_each(entry, files)
		if (!json_equal(entry.document, tree_find(draft->port, entry.name)))
			json_array_append(changed, entry.document);
	if (!tree_write(changed, port, -1, -1, error))
		return false;
	files_each(entry, changed)
		g_string_append_printf(notes, "Wrote %s/%s\n", port, entry.name);
	if (!patch->len) {
		remove_from_port(port, draft->patch->name, notes);
	} else if (!g_string_equal(patch, draft->patch->text)) {
		if (!file_write(path, patch->str, (gssize)patch->len, 0644, error))
			return false;
		g_string_append_printf(notes, "Wrote %s\n", path);
	}
	files_each(entry, draft->port)
		if (!tree_find(files, entry.name))
			remove_from_port(port, entry.name, notes);
	/* This succeeds only if the port has nothing left. */
	rmdir(port);
	return true;
}

bool port_draft_save(const Profile *profile, const char *folder, const char *port, GString *notes,
		     GError **error)
{
	g_auto(Draft) draft = { folder };

	if (!load(&draft, profile, NULL, error) || !tidy(profile, &draft, notes, error))
		return false;
	g_autoptr(json_t) files = choose_files(&draft);
	g_autoptr(GString) patch = check_port(profile, &draft, files, port, error)
					   ? choose_patch(profile, &draft, files, error)
					   : NULL;
	return patch && write_port(&draft, files, patch, port, notes, error) && folder_remove(folder, error);
}
