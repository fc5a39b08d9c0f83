#include "port/recipe_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/checkout.h"
#include "base/child.h"
#include "base/files.h"
#include "model/items.h"
#include "model/record.h"
#include "port/port.h"
#include "port/port_patch.h"
#include "recipe/mentions.h"
#include "recipe/recipe.h"
#include "store/tree.h"

#define JOB "-[0-9]{8}-[0-9]{6}-[0-9a-f]{6}"
/* What marks a folder as one for results. */
#define RESULTS_MARK JOB "\\.(ferry\\.json|log)$|^pkgferry-(plan|repo)\\."
/* Packages, the files of earlier jobs, and the logs of makepkg and devtools. */
#define RESULT_FILE                                                                                          \
	"\\.(pkg|src)\\.tar(\\.[a-z0-9]+){0,2}$|" JOB "\\.|^\\..*\\.part$|"                                  \
	"-(verify|pkgver|prepare|build|check|namcap|package(_.*)?)\\.log(\\.[0-9]+)?$|^pkgferry-(plan|repo)" \
	"\\."

enum {
	LINK_DEPTH = 8,
	INCLUDE_LIMIT = 32,
};

/* Why a folder's content stays behind. */
typedef enum {
	HELD_NOT,
	HELD_UNTRACKED, /* the folder is taken for makepkg's or for one of results, but git may know better */
	HELD_IGNORED,
} Held;

typedef struct {
	TreeFilter filter;
	const RecipeFiles *files;
	const Mentions *mentions;
	const char *top;
	/* Sets of paths. */
	GHashTable *ignored, *tracked; /* `tracked` has the folders on the way too */
	GHashTable *with_results;
	GHashTable *held; /* a Held for each folder that is entered */
	bool left_a_file;
	GError *fault;
} Selection;

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool has_entry(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_exists(path);
}

static void ask_git(Selection *selection, const char *below)
{
	bool is_all = false;

	if (!selection->fault &&
	    checkout_add_tracked(selection->tracked, selection->top, below, &selection->fault) &&
	    checkout_add_ignored(selection->ignored, selection->top, below, &is_all, &selection->fault) &&
	    is_all)
		g_hash_table_insert(selection->held, g_strdup(*below ? below : "."),
				    GINT_TO_POINTER(HELD_IGNORED));
}

static bool holds_results(const Selection *selection, const char *folder)
{
	g_autofree char *real = realpath(folder, NULL);
	g_auto(GStrv) names = folder_list(folder);
	g_autoptr(GRegex) mark = g_regex_new(RESULTS_MARK, G_REGEX_RAW, 0, NULL);

	for (const char *const *output = selection->files->outputs; output && *output; output++) {
		g_autofree char *other = realpath(*output, NULL);
		if (other && g_strcmp0(real, other) == 0)
			return true;
	}
	for (char **name = names; *name; name++)
		if (g_regex_match(mark, *name, 0, NULL))
			return true;
	return matches(JOB "$", folder);
}

/* makepkg links the sources into src, and keeps pkg unreadable until it holds packages. A recipe can reach
 * neither except through $startdir. */
static bool is_makepkgs(const Selection *selection, const char *path, const char *folder)
{
	if (!g_strv_contains(STRINGS("src", "pkg"), path))
		return false;
	g_auto(GStrv) names = folder_list(folder);
	for (char **name = names; *name; name++) {
		g_autofree char *child = g_build_filename(folder, *name, NULL);
		g_autofree char *target = g_file_read_link(child, NULL);
		if (has_entry(child, ".PKGINFO") || (target && *target == '/'))
			return true;
	}
	return !*names || !selection->mentions->roams;
}

static bool skips_folder(Selection *selection, const char *path, Held held)
{
	g_autofree char *folder = g_build_filename(selection->top, path, NULL);
	bool has_results = holds_results(selection, folder);
	bool is_tracked = g_hash_table_contains(selection->tracked, path);

	if (has_results)
		g_hash_table_add(selection->with_results, g_strdup(path));
	if (!held && (has_results || is_makepkgs(selection, path, folder)))
		held = HELD_UNTRACKED;
	if (mentions_have(selection->mentions, path))
		held = HELD_NOT;
	if (held && !(held == HELD_UNTRACKED && is_tracked) &&
	    !mentions_have_below(selection->mentions, path))
		return true;
	g_hash_table_insert(selection->held, g_strdup(path), GINT_TO_POINTER(held));
	if (has_entry(folder, ".git"))
		ask_git(selection, path);
	return false;
}

/* A build may call its logs anything, so the records beside them have to tell. */
static bool is_step_log(const char *folder, const char *name)
{
	g_auto(GStrv) names = g_str_has_suffix(name, ".log") ? folder_list(folder) : NULL;

	for (char **other = names; other && *other; other++) {
		g_autofree char *path = g_build_filename(folder, *other, NULL);
		g_autoptr(json_t) record =
			g_str_has_suffix(path, ".ferry.json") ? record_load(path, NULL) : NULL;

		files_each(log, record_step_logs(record))
			if (g_str_equal(log.name, name))
				return true;
	}
	return false;
}

static bool skips(TreeFilter *filter, const char *path, bool is_folder)
{
	Selection *selection = (Selection *)filter;
	g_autofree char *parent = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	bool is_top = g_str_equal(parent, ".");
	Held held = g_hash_table_contains(selection->ignored, path)
			    ? HELD_IGNORED
			    : (Held)GPOINTER_TO_INT(g_hash_table_lookup(selection->held, parent));

	if (g_str_equal(name, ".git") || selection->fault)
		return true;
	if (is_folder)
		return skips_folder(selection, path, held);
	bool is_result = (is_top || g_hash_table_contains(selection->with_results, parent)) &&
			 (matches(RESULT_FILE, name) || (is_top && is_step_log(selection->top, name)));
	bool stays = (is_result || (held && !g_hash_table_contains(selection->tracked, path))) &&
		     !mentions_have(selection->mentions, path);
	selection->left_a_file |= stays && is_top;
	return stays;
}

static GHashTable *set_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static json_t *select_files(RecipeFiles *files, const Mentions *mentions, const char *folder, GError **error)
{
	g_autoptr(GHashTable) ignored = set_new(), tracked = set_new(), with_results = set_new(),
			      held = set_new();
	Selection selection = { { skips }, files, mentions, folder, ignored, tracked, with_results, held };

	if (!files->is_draft && checkout_surrounds(folder))
		ask_git(&selection, "");
	g_autoptr(json_t) tree = tree_from_folder(folder, &selection.filter, error);
	files_each(file, tree)
		if (checkout_covers(ignored, file.name) && !g_hash_table_contains(tracked, file.name))
			json_array_append_new(files->ignored,
					      json_sprintf("%s/%s",
							   folder == files->recipe ? "recipe" : "port",
							   file.name));
	files->is_in_doubt |= selection.left_a_file && mentions->is_incomplete;
	if (tree && selection.fault)
		g_propagate_error(error, g_error_copy(selection.fault));
	if (selection.fault)
		g_clear_pointer(&tree, json_decref);
	g_clear_error(&selection.fault);
	return g_steal_pointer(&tree);
}

static char *read_text(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return file_read(path, PATCH_SIZE_LIMIT, NULL, NULL) ?: g_strdup("");
}

/* The lines that a patch adds are part of the recipe too, but out of their context. */
static void read_patch(Mentions *mentions, const PortPatch *patch)
{
	g_auto(GStrv) lines = g_strsplit(patch->text->str, "\n", -1);
	g_autoptr(GString) added = g_string_new(NULL);

	for (char **line = lines; *line; line++)
		if (**line == '+' || **line == '!')
			g_string_append_printf(added, "%s\n", *line + 1);
	mentions_read_script(mentions, added->str);
	mentions->is_incomplete |= added->len > 0;
	mentions_add_path(mentions, patch->name);
	for (guint i = 0; i < patch->outline->parts->len; i++)
		mentions_add_path(mentions, ((PatchPart *)patch->outline->parts->pdata[i])->old_path ?: "");
}

/* What the PKGBUILD reads with `.` is part of it. */
static void read_included(Mentions *mentions, const char *folder)
{
	for (guint i = 0; i < MIN(mentions->included->len, INCLUDE_LIMIT); i++) {
		g_autofree char *text =
			file_read_beneath(folder, mentions->included->pdata[i], PATCH_SIZE_LIMIT, NULL, NULL);

		if (text)
			mentions_read_script(mentions, text);
	}
}

/* A link that is named names what it leads to. */
static void follow_links(Mentions *mentions, const char *folder)
{
	guint count = mentions->paths->len;

	for (guint i = 0; i < count; i++) {
		g_autofree char *path = g_strdup(mentions->paths->pdata[i]);

		for (int depth = 0; depth < LINK_DEPTH; depth++) {
			g_autofree char *link = g_build_filename(folder, path, NULL);
			g_autofree char *target = g_file_read_link(link, NULL);
			if (!target || *target == '/')
				break;
			g_autofree char *joined = g_build_filename("/", path, "..", target, NULL);
			g_autofree char *absolute = g_canonicalize_filename(joined, NULL);
			g_free(path);
			path = g_strdup(absolute + 1);
			mentions_add_path(mentions, path);
		}
	}
}

static Mentions *read_mentions(const RecipeFiles *files)
{
	const char *const *folders = STRINGS(files->recipe, files->port);
	g_autoptr(PortPatch) patch = files->port ? port_patch_load(files->profile, files->port, NULL) : NULL;
	Mentions *mentions = mentions_new();

	mentions_read_words(mentions, "PKGBUILD test.sh " PORT_SETTINGS_FILE);
	g_ptr_array_add(mentions->paths, g_strdup("keys/pgp/*.asc"));
	for (const char *const *path = files->also_named; path && *path; path++)
		mentions_add_path(mentions, *path);
	for (const char *const *folder = folders; *folder; folder++) {
		g_autofree char *pkgbuild = read_text(*folder, "PKGBUILD");
		g_autofree char *settings = read_text(*folder, PORT_SETTINGS_FILE);
		g_autofree char *gpu_test = read_text(*folder, "test.sh");
		mentions_read_script(mentions, pkgbuild);
		mentions_read_words(mentions, gpu_test);
		mentions_read_words(mentions, g_strdelimit(settings, "=", ' '));
	}
	if (patch)
		read_patch(mentions, patch);
	for (const char *const *folder = folders; *folder; folder++)
		read_included(mentions, *folder);
	for (const char *const *folder = folders; *folder; folder++)
		follow_links(mentions, *folder);
	return mentions;
}

void recipe_files_clear(RecipeFiles *files)
{
	g_clear_pointer(&files->recipe_tree, json_decref);
	g_clear_pointer(&files->port_tree, json_decref);
	g_clear_pointer(&files->ignored, json_decref);
	files->is_in_doubt = false;
}

bool recipe_files_read(RecipeFiles *files, GError **error)
{
	recipe_files_clear(files);
	if (!recipe_check(files->recipe, error))
		return false;
	g_autoptr(Mentions) mentions = read_mentions(files);
	files->ignored = json_array();
	if (!(files->recipe_tree = select_files(files, mentions, files->recipe, error)))
		return false;
	const char *link = file_from_json(tree_find(files->recipe_tree, "PKGBUILD")).link;
	if (link && !tree_find(files->recipe_tree, link))
		return error_set(error, ERROR_INPUT,
				 "%s/PKGBUILD is a link that leads out of the recipe\nName the folder that "
				 "holds the file itself.",
				 files->recipe);
	files->port_tree = files->port ? select_files(files, mentions, files->port, error) : json_array();
	return files->port_tree != NULL;
}
