#include "base/checkout.h"

#include <stdlib.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"

bool checkout_surrounds(const char *folder)
{
	g_autofree char *path = realpath(folder, NULL);

	for (char *slash; path && *path; *slash = '\0') {
		g_autofree char *git = g_build_filename(path, ".git", NULL);
		slash = strrchr(path, '/');
		if (file_exists(git))
			return true;
	}
	return false;
}

/* The checkout may be a stranger's, so none of its settings may start a program. */
static char *run_git(const char *folder, const char *const *options, GError **error)
{
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
	g_autofree char *out = NULL;
	g_autofree char *err = NULL;

	/* In a hook of git's, these are about another checkout. */
	for (const char *const *name = STRINGS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"); *name; name++)
		environment = g_environ_unsetenv(environment, *name);
	environment = g_environ_setenv(environment, "GIT_ALLOW_PROTOCOL", "none", TRUE);
	g_auto(GStrv) argv =
		strings_join(STRINGS("git", "-c", "core.fsmonitor=", "-c", "safe.directory=*"), options);
	int status =
		child_run(&(Child){ (const char *const *)argv, folder, (const char *const *)environment },
			  &out, &err, error);

	if (status == 0 ||
	    (status > 0 && g_regex_match_simple("not a git repository|invalid gitfile", err, G_REGEX_RAW, 0)))
		return g_steal_pointer(&out);
	/* Some versions of git say so of a folder deep in an ignored one. */
	if (status > 0 && strstr(err, "not superset of"))
		return g_strdup("./\n");
	if (status > 0)
		error_set(error, ERROR_INPUT, "%s\nMend the checkout, or copy the recipe out of it.",
			  g_strstrip(err));
	g_prefix_error(error, "cannot tell which files git ignores in %s: ", folder);
	return NULL;
}

static void add_listed(GHashTable *set, const char *below, const char *list, bool with_folders)
{
	g_auto(GStrv) lines = g_strsplit(list, "\n", -1);

	for (char **line = lines; *line && **line; line++) {
		bool is_quoted = **line == '"';
		g_autofree char *raw = g_strndup(*line + is_quoted, strlen(*line) - (is_quoted ? 2 : 0));
		g_autofree char *name = is_quoted ? g_strcompress(raw) : g_strdup(raw);
		g_autofree char *path = g_build_filename(below, name, NULL);

		if (g_str_has_suffix(path, "/"))
			path[strlen(path) - 1] = '\0';
		g_hash_table_add(set, g_strdup(path));
		for (char *slash; with_folders && (slash = strrchr(path, '/'));) {
			*slash = '\0';
			g_hash_table_add(set, g_strdup(path));
		}
	}
}

bool checkout_add_tracked(GHashTable *set, const char *top, const char *below, GError **error)
{
	g_autofree char *folder = g_build_filename(top, below, NULL);
	g_autofree char *list = run_git(folder, STRINGS("ls-files"), error);

	if (list)
		add_listed(set, below, list, true);
	return list != NULL;
}

bool checkout_add_ignored(GHashTable *set, const char *top, const char *below, bool *is_all, GError **error)
{
	g_autofree char *folder = g_build_filename(top, below, NULL);
	g_autofree char *list = run_git(
		folder, STRINGS("ls-files", "--others", "--ignored", "--exclude-standard", "--directory"),
		error);

	if (!list)
		return false;
	add_listed(set, below, list, false);
	*is_all = g_str_has_prefix(list, "./\n");
	if (*is_all)
		g_hash_table_add(set, g_strdup(*below ? below : "."));
	return true;
}

bool checkout_covers(GHashTable *ignored, const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);

	return g_hash_table_contains(ignored, path) ||
	       (!g_str_equal(parent, path) && checkout_covers(ignored, parent));
}

GHashTable *checkout_ignored_in(const char *folder)
{
	GHashTable *ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool is_all;

	if (checkout_surrounds(folder) && !checkout_add_ignored(ignored, folder, "", &is_all, NULL))
		g_hash_table_add(ignored, g_strdup("."));
	return ignored;
}
