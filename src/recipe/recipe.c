#include "recipe/recipe.h"

#include <string.h>

#include "base/files.h"
#include "recipe/mentions.h"
#include "recipe/srcinfo.h"

enum {
	PKGBUILD_SIZE_LIMIT = 8 * 1024 * 1024,
	SEARCH_DEPTH = 2,
};

static void search(GStrvBuilder *found, const char *folder, const char *marker, const char *ports, int depth)
{
	g_autofree char *pkgbuild = g_build_filename(folder, "PKGBUILD", NULL);
	g_autofree char *marked = g_build_filename(folder, marker, NULL);

	if (depth && ports && folder_is_same(folder, ports))
		return;
	if (file_exists(pkgbuild) || file_exists(marked)) {
		g_strv_builder_add(found, folder);
		return;
	}

	g_auto(GStrv) names = depth < SEARCH_DEPTH ? folder_list(folder) : NULL;
	for (char **name = names; name && *name; name++) {
		g_autofree char *child = g_build_filename(folder, *name, NULL);
		if (**name != '.')
			search(found, child, marker, ports, depth + 1);
	}
}

GStrv recipe_find_all(const char *place, const char *marker, const char *ports, GError **error)
{
	g_autoptr(GStrvBuilder) found = g_strv_builder_new();

	search(found, place, marker, ports, 0);

	g_auto(GStrv) folders = g_strv_builder_end(found);
	if (*folders)
		return g_steal_pointer(&folders);
	error_set(error, ERROR_INPUT, "%s %s%s\nName a recipe's folder, or a folder of those.", place,
		  g_file_test(place, G_FILE_TEST_IS_DIR) ? "has no " : "is not a folder with a ", marker);
	return NULL;
}

static char *read_pkgbuild(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, "PKGBUILD", NULL);

	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		error_set(error, ERROR_INPUT,
			  "there is no PKGBUILD in %s\nName the folder that holds the recipe.", folder);
		return NULL;
	}
	return file_read(path, PKGBUILD_SIZE_LIMIT, NULL, error);
}

/* bash would report these as commands that it cannot find. */
static bool check_encoding(const char *folder, const char *text, GError **error)
{
	if (text_after_mark(text) != text || g_str_has_prefix(text, "\xff\xfe") ||
	    g_str_has_prefix(text, "\xfe\xff"))
		return error_set(error, ERROR_INPUT,
				 "%s/PKGBUILD starts with a byte-order mark\nSave it as UTF-8 without one.",
				 folder);
	if (strstr(text, "\r\n"))
		return error_set(
			error, ERROR_INPUT,
			"%s/PKGBUILD has CRLF line ends, which makepkg refuses\nSave it with LF line ends.",
			folder);
	return true;
}

bool recipe_check(const char *folder, GError **error)
{
	g_autofree char *text = read_pkgbuild(folder, error);

	return text && check_encoding(folder, text, error);
}

/* The value, or first item, of a variable that is set once, at the start of a line, to a plain name. */
static char *literal_value(const char *text, const char *variable, guint *assignments)
{
	g_autofree char *any = g_strdup_printf("(?<![\\w$])%s\\+?=", variable);
	g_autofree char *plain =
		g_strdup_printf("^%s=(?:\\(\\s*)?(['\"]?)([\\w@+][\\w@+.-]*)\\1(?=[\\s);]|\\z)", variable);
	g_auto(GStrv) pieces = g_regex_split_simple(any, text, G_REGEX_RAW, 0);
	g_autoptr(GRegex) regex = g_regex_new(plain, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	*assignments = MAX(g_strv_length(pieces), 1) - 1;
	return *assignments == 1 && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 2)
									  : NULL;
}

char *recipe_literal_pkgbase(const char *folder)
{
	g_autofree char *text = read_pkgbuild(folder, NULL);
	guint assignments = 0;
	char *pkgbase = text ? literal_value(text, "pkgbase", &assignments) : NULL;

	return assignments || !text ? pkgbase : literal_value(text, "pkgname", &assignments);
}

char *recipe_likely_pkgbase(const char *folder)
{
	g_autofree char *text = read_pkgbuild(folder, NULL);
	g_autoptr(Mentions) mentions = mentions_new();

	mentions_read_script(mentions, text ?: "");
	const char *name = g_hash_table_lookup(
		mentions->variables,
		g_hash_table_contains(mentions->variables, "pkgbase") ? "pkgbase" : "pkgname");
	return name && srcinfo_name_is_valid(name) ? g_strdup(name) : NULL;
}
