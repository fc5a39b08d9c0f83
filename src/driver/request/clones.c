#include "driver/request/clones.h"

#include "base/child.h"
#include "model/request.h"
#include "store/folder.h"
#include "store/store.h"
#include "store/tree.h"

#define CLONE_NAME "clone"

/* Naming the folder keeps git from taking a repository that lies around it. */
static char *ask_git(const char *git_folder, const char *const *words, GError **error)
{
	g_auto(GStrv) argv = strings_join(STRINGS("git", "--git-dir", git_folder), words);
	g_autofree char *out = NULL;

	return child_check(&(Child){ (const char *const *)argv }, &out, error)
		       ? g_strchomp(g_steal_pointer(&out))
		       : NULL;
}

/* "example.org/code" for its addresses over https and ssh alike. NULL for a path. */
static char *place_of(const char *url)
{
	g_autoptr(GRegex) pattern = g_regex_new("^(?:(?!file:)[a-z+]+://|(?=[^/]*:[^/]))(?:[^/]*@)?([^/"
						":]+)(?::[0-9]+(?=/))?[:/]+(.*?)/*(?:\\.git)?/*$",
						G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(pattern, url, 0, &match) ? g_match_info_expand_references(match, "\\1/\\2", NULL)
						      : NULL;
}

/* Projects share folder names and tags, so makepkg compares the origin too. */
static bool check_origin(const char *git_folder, const Source *source, GError **error)
{
	g_autofree char *origin = ask_git(git_folder, STRINGS("config", "remote.origin.url"), NULL);
	g_autofree char *url = source_repository(source);
	g_autofree char *found = place_of(origin ?: "");
	g_autofree char *wanted = place_of(url);

	return !found || g_strcmp0(found, wanted) == 0 ||
	       g_regex_match_simple("#commit=[0-9a-f]{40}", source->url, G_REGEX_RAW, 0) ||
	       error_set(error, ERROR_INPUT, "it is a clone of %s", found);
}

static char *pack_anew(const char *git_folder, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);

	if (!scratch)
		return NULL;
	g_autofree char *copy = g_build_filename(scratch, CLONE_NAME, NULL);
	const Child clone = { STRINGS("git", "clone", "--quiet", "--mirror", "--dissociate",
				      "--template=", "--", git_folder, copy) };
	g_autofree char *done =
		child_check(&clone, NULL, error)
			? ask_git(copy, STRINGS("config", "--remove-section", "remote.origin"), error)
			: NULL;
	return done ? store_add_folder(scratch, CLONE_NAME, error) : NULL;
}

/* The references decide the content, so a clone is packed again only when they have moved. */
static char *pack(const char *git_folder, GError **error)
{
	g_autofree char *references = ask_git(git_folder, STRINGS("show-ref", "--head"), error);

	if (!references)
		return NULL;
	g_autofree char *shallow = g_build_filename(git_folder, "shallow", NULL);
	g_autofree char *alias = g_strdup_printf("clone %s %" G_GINT64_FORMAT "\n%s", git_folder,
						 file_size(shallow), references);
	g_autofree char *sha256 = alias_find(alias) ?: pack_anew(git_folder, error);
	return sha256 && alias_set(alias, sha256, error) ? g_steal_pointer(&sha256) : NULL;
}

void clones_offer(json_t *request, const Source *source, const char *path, Reporter *reporter)
{
	g_auto(Options) options = options_resolve(request);
	g_autofree char *inner = g_build_filename(path, ".git", NULL);
	g_autofree char *git_folder = g_canonicalize_filename(file_exists(inner) ? inner : path, NULL);
	g_autoptr(GError) fault = NULL;

	if (!g_str_equal(source->protocol, "git") || !g_file_test(path, G_FILE_TEST_IS_DIR))
		return;
	if (!options.offline && !source_is_fixed(source)) {
		reporter_note(reporter,
			      "%s follows a branch, so its clone in $SRCDEST serves only with --offline",
			      source->label);
		return;
	}
	g_autofree char *sha256 = check_origin(git_folder, source, &fault) ? pack(git_folder, &fault) : NULL;
	if (!sha256) {
		reporter_warn(reporter, "%s in $SRCDEST is not used: %.*s", source->label,
			      error_summary_length(fault->message), fault->message);
		return;
	}
	g_autofree char *stored = store_path(sha256);
	g_autoptr(json_t) tree = json_array();
	json_array_append_new(
		tree, file_entry_new(
			      &(File){ .name = source->label, .sha256 = sha256, .size = file_size(stored) }));
	tree_overlay(request_repositories_open(request), tree);
}
