#include "recipe/mentions.h"

#include <fnmatch.h>
#include <string.h>

#define WORD "(?:[^\\s;|&()<>\"']|\"[^\"\\n]*\"|'[^'\\n]*')++"
#define STARTDIR "\\$\\{?startdir\\b\\}?"
#define COMMAND "(?:^|[;&|({]|\\bthen)[ \\t]*"
#define COMMENT "(?:^|(?<=\\s))#.*"
/* Stands for the value of a variable that is not known. */
#define UNKNOWN "\001"

enum {
	PATH_LIMIT = 20000, /* braces multiply */
	WORD_LIMIT = 4096,
};

Mentions *mentions_new(void)
{
	Mentions *mentions = g_new0(Mentions, 1);

	mentions->paths = g_ptr_array_new_with_free_func(g_free);
	mentions->included = g_ptr_array_new_with_free_func(g_free);
	mentions->variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return mentions;
}

void mentions_free(Mentions *mentions)
{
	g_ptr_array_unref(mentions->paths);
	g_ptr_array_unref(mentions->included);
	g_hash_table_unref(mentions->variables);
	g_free(mentions);
}

static GRegex *compile(const char *pattern)
{
	return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
}

static char *erase(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = compile(pattern);

	return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL) ?: g_strdup(text);
}

/* Calls `take` with the first group of each match. */
static void for_each(Mentions *mentions, const char *pattern, const char *text,
		     void (*take)(Mentions *, const char *))
{
	g_autoptr(GRegex) regex = compile(pattern);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *found = g_match_info_fetch(match, 1);
		take(mentions, found ?: "");
	}
}

static gboolean put_value(const GMatchInfo *match, GString *result, void *variables)
{
	g_autofree char *name = g_match_info_fetch(match, 1);
	const char *value = g_hash_table_lookup(variables, name ?: "");

	g_string_append(result, value && result->len < WORD_LIMIT ? value : UNKNOWN);
	return FALSE;
}

static char *expand(const Mentions *mentions, const char *word)
{
	g_autoptr(GRegex) variable = compile("(?|\\$(\\w+)|\\$\\{(\\w+)\\}|\\$\\{[^}]*\\}|[$`].*)");
	g_autofree char *expanded =
		g_regex_replace_eval(variable, word, -1, 0, 0, put_value, mentions->variables, NULL);

	return erase("[\"']", expanded ?: UNKNOWN);
}

static void take_assignment(Mentions *mentions, const char *assignment)
{
	char *name = g_strndup(assignment, strcspn(assignment, "+="));
	const char *value = assignment + strlen(name) + 1;
	bool is_plain = value[-1] == '=' && (*value != '(' || g_str_has_suffix(value, ")")) &&
			!g_hash_table_contains(mentions->variables, name);

	g_autofree char *item = *value == '(' ? erase("^\\(|\\)$", value) : g_strdup(value);

	g_hash_table_replace(mentions->variables, name, is_plain ? expand(mentions, item) : NULL);
}

/* A last name that is all wildcards would be every file, so it only names its folder. */
static void add_pattern(Mentions *mentions, const char *pattern)
{
	g_autoptr(GRegex) braces = compile("\\{([^{}]*,[^{}]*)\\}");
	g_autoptr(GMatchInfo) match = NULL;
	int start, end;

	if (mentions->paths->len >= PATH_LIMIT || strlen(pattern) > WORD_LIMIT)
		return;
	if (!g_regex_match(braces, pattern, 0, &match)) {
		char *path = erase("^(\\.?/)+|(^|/)[-_.*?/" UNKNOWN "]*$", pattern);
		g_ptr_array_add(mentions->paths, g_strdelimit(path, UNKNOWN, '*'));
		return;
	}
	g_autofree char *list = g_match_info_fetch(match, 1);
	g_auto(GStrv) choices = g_strsplit(list, ",", -1);
	g_match_info_fetch_pos(match, 0, &start, &end);
	for (char **choice = choices; *choice; choice++) {
		g_autofree char *one = g_strdup_printf("%.*s%s%s", start, pattern, *choice, pattern + end);
		add_pattern(mentions, one);
	}
}

static void take_path(Mentions *mentions, const char *word)
{
	g_autofree char *path = expand(mentions, word);

	add_pattern(mentions, path);
}

static void take_known_path(Mentions *mentions, const char *word)
{
	g_autofree char *path = expand(mentions, word);

	if (!strstr(path, UNKNOWN) && *path != '/')
		add_pattern(mentions, path);
}

static void take_word(Mentions *mentions, const char *word)
{
	if (!strpbrk(word, "*?"))
		take_known_path(mentions, word);
}

static void take_startdir_path(Mentions *mentions, const char *word)
{
	guint count = mentions->paths->len;

	take_path(mentions, word);
	mentions->roams |= count < mentions->paths->len && !*(char *)mentions->paths->pdata[count];
}

static void take_included(Mentions *mentions, const char *word)
{
	g_autofree char *relative = erase(STARTDIR "\"?/", word);
	g_autofree char *path = expand(mentions, relative);

	g_ptr_array_add(mentions->included, erase("^(\\./)+", path));
	mentions->is_incomplete = true;
}

static void take_source(Mentions *mentions, const char *word)
{
	g_autofree char *entry = expand(mentions, word);
	g_autofree char *name = erase(strstr(entry, "::") ? "::.*" : ".*/", entry);

	/* bash splits a value at its spaces, and counts through {1..9}. */
	mentions->is_incomplete |= strstr(name, UNKNOWN) || strpbrk(entry, " \t") || strstr(name, "..");
	/* A clone is not sent, but made anew by the host. */
	if (!strstr(name, UNKNOWN) &&
	    !g_regex_match_simple("(^|::)(git|hg|svn|bzr|fossil)[+:]", entry, G_REGEX_RAW, 0))
		add_pattern(mentions, name);
}

static void take_sources(Mentions *mentions, const char *list)
{
	for_each(mentions, "(" WORD ")", list, take_source);
}

void mentions_read_words(Mentions *mentions, const char *text)
{
	g_autofree char *code = erase(COMMENT, text);

	for_each(mentions, "(?:^|[\\s;|&(<=])(" WORD ")(?!\\s*\\(\\))", code, take_word);
}

void mentions_read_script(Mentions *mentions, const char *text)
{
	g_autofree char *code = erase(COMMENT, text);

	for_each(mentions, "(?<![\\w$-])(\\w+\\+?=(?:\\(" WORD "\\)|\\(|" WORD ")?)", code, take_assignment);
	for_each(mentions, "\\bsource(?:_\\w+)?\\+?=\\(((?:[^()\"']|\"[^\"]*\"|'[^']*')*+)", code,
		 take_sources);
	for_each(mentions, "\\b(?:install|changelog)=(" WORD ")", code, take_path);
	for_each(mentions, "(?:" COMMAND "(?:\\.|source|cat)[ \\t]|(?<!<)<)[ \\t]*(" WORD ")", code,
		 take_known_path);
	for_each(mentions, "(?|\"" STARTDIR "([^\"\\n]*\"(?:" WORD ")?)|" STARTDIR "([^\\s;|&()<>]*))", code,
		 take_startdir_path);
	for_each(mentions, COMMAND "(?:\\.|source)[ \\t]+(" WORD ")", code, take_included);
	mentions->is_incomplete |= g_regex_match_simple(
		"\\beval\\b|\\bsource\\w*\\[|\\b(mapfile|read).*\\bsource", code, G_REGEX_RAW, 0);
	if (mentions->roams)
		mentions_read_words(mentions, code);
}

void mentions_add_path(Mentions *mentions, const char *path)
{
	GString *pattern = g_string_new(NULL);

	for (; *path; path++)
		g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
	g_ptr_array_add(mentions->paths, g_string_free(pattern, FALSE));
}

bool mentions_have(const Mentions *mentions, const char *path)
{
	for (guint i = 0; i < mentions->paths->len; i++)
		if (fnmatch(mentions->paths->pdata[i], path, FNM_PATHNAME | FNM_PERIOD) == 0)
			return true;
	return false;
}

bool mentions_have_below(const Mentions *mentions, const char *folder)
{
	for (guint i = 0; i < mentions->paths->len; i++) {
		const char *pattern = mentions->paths->pdata[i];

		for (const char *slash = pattern; (slash = strchr(slash, '/')); slash++) {
			g_autofree char *start = g_strndup(pattern, slash - pattern);
			if (fnmatch(start, folder, FNM_PATHNAME | FNM_PERIOD) == 0)
				return true;
		}
	}
	return false;
}
