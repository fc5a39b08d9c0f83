#include "diagnose/cmake_cache.h"
#include "base/files.h"
#include "model/compare.h"

#include <string.h>

#define TYPE "(BOOL|FILEPATH|PATH|STRING|INTERNAL|STATIC|UNINITIALIZED)"
#define TYPED_NAME "(\"[^\"\\r\\n]+\"|[^\\s:=\"#/][^\\s:=]*):" TYPE "="

enum {
	SURE_NAME_REACH = 8,  /* words */
	CUT_VALUE_LEAST = 40, /* a shorter value fits any screen */
};

/* What ccmake shows below the entries. */
#define SCREEN_FURNITURE                                                                                     \
	"Page \\d+ of \\d+|Keys: \\[enter\\][^\\r\\n]*|\\[[a-z]\\] [A-Z][^\\r\\n]*|Press "                   \
	"\\[\\w+\\][^\\r\\n]*"

static size_t matched_size(const char *pattern, const char *text, int *count)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	size_t size = 0;
	int start, end;

	*count = 0;
	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_match_info_fetch_pos(match, 0, &start, &end);
		size += end - start;
		++*count;
	}
	return size;
}

/* Without what a terminal, an editor or a web page adds: colours, a byte-order mark, no-break spaces. */
static char *plain_text(const char *text)
{
	g_autoptr(GRegex) marks = g_regex_new("\\e\\[[0-9;]*[mK]", G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) spaces = g_regex_new("\\xc2\\xa0", G_REGEX_RAW, 0, NULL);
	g_autofree char *unmarked = g_regex_replace_literal(marks, text_after_mark(text), -1, 0, "", 0, NULL);

	return g_strstrip(g_regex_replace_literal(spaces, unmarked, -1, 0, " ", 0, NULL));
}

/* A log may quote a few entries, so they must make up most of the text. */
static bool is_typed(const char *text)
{
	int entries, comments;

	if (g_regex_match_simple("^\\W*This is the CMakeCache file", text, G_REGEX_RAW, 0))
		return true;
	size_t size = matched_size("(?:^|\\r)\\W{0,3}" TYPED_NAME "[^\\r\\n]*", text, &entries) +
		      matched_size("(?:^|\\r)[ \\t]*(?://|#)[^\\r\\n]*", text, &comments);
	return entries && size > strlen(text) * 3 / 4;
}

bool cmake_cache_recognise(const char *head)
{
	g_autofree char *text = plain_text(head);
	int switches, others;

	if (is_typed(text))
		return true;
	size_t size = matched_size("(?<!\\S)[A-Za-z_]\\w*+\\s+\\*?(?:ON|OFF)(?!\\S)", text, &switches);
	matched_size("(?<!\\S)(?:-- [A-Z]|==> |error:|make\\S*: )", text, &others);
	return switches >= 2 && !others && size > strlen(text) / 8;
}

static void set_value(CMakeCache *cache, const char *name, const char *start, size_t size)
{
	g_autofree char *key = g_utf8_make_valid(name, -1);
	g_autofree char *value = g_strstrip(g_strndup(start, size));

	/* CMake quotes a value that ends with a space. */
	size = strlen(value);
	if (size >= 2 && value[0] == '\'' && value[size - 1] == '\'') {
		value[size - 1] = '\0';
		memmove(value, value + 1, size - 1);
	}
	document_set_string(cache->values, key, value);
}

static void parse_typed(CMakeCache *cache, const char *text)
{
	/* Without line breaks, a value ends where a comment or the next entry begins. */
	const char *pattern = strpbrk(text, "\r\n") ? "(?:^|(?<=[\\r\\n]))[ \\t]*+" TYPED_NAME "([^\\r\\n]*)"
						    : "(?<!\\S)" TYPED_NAME "(.*?)(?= //| #| " TYPED_NAME
						      "|$)";
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL)) {
		g_autofree char *name = g_match_info_fetch(match, 1);
		g_autofree char *type = g_match_info_fetch(match, 2);
		g_autofree char *value = g_match_info_fetch(match, 3);
		if (!g_str_equal(type, "INTERNAL") && !g_str_equal(type, "STATIC"))
			set_value(cache, g_strstrip(g_strdelimit(name, "\"", ' ')), value, strlen(value));
	}
}

static bool may_be_name(const char *word)
{
	static const char *const constants[] = { "ON", "OFF", "TRUE", "FALSE", "YES", "NO", NULL };

	if ((!g_ascii_isalpha(*word) && *word != '_') || g_strv_contains(constants, word) ||
	    g_str_has_suffix(word, "NOTFOUND"))
		return false;
	while (g_ascii_isalnum(*word) || *word == '_' || *word == '-')
		word++;
	return !*word;
}

static void parse_screen_lines(CMakeCache *cache, char **lines)
{
	for (; *lines; lines++) {
		char *line = g_strstrip(*lines);
		g_autofree char *name = g_strndup(line, strcspn(line, " \t"));
		const char *value = line + strlen(name) + strspn(line + strlen(name), " \t");
		value += *value == '*';
		if (may_be_name(name))
			set_value(cache, name, value, strlen(value));
	}
}

/* ccmake sorts by name, new entries (starred) first. So where a value may stand, a word is a name only if it
 * sorts between the last name and the next sure one: "BLAS MKL BLAS_SET" has two names. */
static bool is_name(char **word, const char *last_name, bool last_was_new, bool has_value)
{
	const char *next = word[1];

	if (!may_be_name(*word))
		return false;
	if (!last_name || (next && *next == '*') || (has_value && last_was_new))
		return true;
	if (strcmp(*word, last_name) < 0)
		return false;
	if (has_value || (next && !may_be_name(next)))
		return true;
	for (int i = 1; i < SURE_NAME_REACH && word[i]; i++)
		if (may_be_name(word[i]) && strchr(word[i], '_') && strcmp(word[i], last_name) >= 0)
			return strcmp(*word, word[i]) <= 0;
	return strchr(*word, '_') != NULL;
}

static void parse_screen_words(CMakeCache *cache, char **words)
{
	g_autoptr(GString) value = g_string_new(NULL);
	const char *name = NULL;

	for (char **word = words;; word++) {
		bool is_new = *value->str == '*';
		if (*word && !is_name(word, name, is_new, value->len > 0)) {
			g_string_append_printf(value, "%s ", *word);
			continue;
		}
		if (name)
			set_value(cache, name, value->str + is_new, value->len - is_new);
		if (!*word)
			return;
		name = *word;
		g_string_truncate(value, 0);
	}
}

static void parse_screen(CMakeCache *cache, const char *text)
{
	g_autoptr(GRegex) furniture = g_regex_new(SCREEN_FURNITURE, G_REGEX_RAW, 0, NULL);
	g_autofree char *entries = g_regex_replace_literal(furniture, text, -1, 0, " ", 0, NULL);
	bool has_lines = strpbrk(g_strstrip(entries), "\r\n");
	g_auto(GStrv) pieces =
		g_regex_split_simple(has_lines ? "[\\r\\n]+" : "[ \\t]+", entries, G_REGEX_RAW, 0);

	cache->from_screen = true;
	if (has_lines)
		parse_screen_lines(cache, pieces);
	else
		parse_screen_words(cache, pieces);
}

CMakeCache *cmake_cache_parse(const char *text)
{
	g_autofree char *plain = plain_text(text);
	CMakeCache *cache = g_new0(CMakeCache, 1);

	cache->values = json_object();
	if (g_regex_match_simple(":" TYPE "=", plain, G_REGEX_RAW, 0))
		parse_typed(cache, plain);
	else
		parse_screen(cache, plain);
	return cache;
}

void cmake_cache_free(CMakeCache *cache)
{
	json_decref(cache->values);
	g_free(cache);
}

/* The values under the names that a screen shows, so that both sides have the same. */
static json_t *comparable_values(const CMakeCache *cache, bool cut_names)
{
	json_t *values = json_object();
	const char *name;
	json_t *value;

	json_object_foreach(cache->values, name, value)
		json_object_setn(values, name,
				 MIN(strlen(name), cut_names ? CMAKE_SCREEN_NAME_WIDTH : SIZE_MAX), value);
	return values;
}

/* 1 for CMake's words for true, 0 for its words for false, else -1. */
static int truth_of(const char *value)
{
	static const char *const words[] = { "OFF", "ON", "FALSE", "TRUE", "NO", "YES", "0", "1" };

	for (int i = 0; i < (int)G_N_ELEMENTS(words); i++)
		if (g_ascii_strcasecmp(value, words[i]) == 0)
			return i % 2;
	return -1;
}

static bool is_cut_from(const CMakeCache *cache, const char *value, const char *whole)
{
	return cache->from_screen && strlen(value) >= CUT_VALUE_LEAST && g_str_has_prefix(whole, value);
}

static bool differ(const CMakeCache *old, const char *before, const CMakeCache *new, const char *after)
{
	/* A screen hides the advanced entries that a file has. */
	if (!before || !after)
		return old->from_screen == new->from_screen || (before ? old : new)->from_screen;
	if (truth_of(before) >= 0)
		return truth_of(before) != truth_of(after);
	if (old->from_screen != new->from_screen &&
	    (is_cut_from(old, before, after) || is_cut_from(new, after, before)))
		return false;
	return !g_str_equal(before, after);
}

void cmake_cache_compare(const CMakeCache *old, const CMakeCache *new, const char *kind, json_t *changes)
{
	bool cut_names = old->from_screen != new->from_screen;
	g_autoptr(json_t) before = comparable_values(old, cut_names);
	g_autoptr(json_t) after = comparable_values(new, cut_names);
	g_autoptr(json_t) all = json_array();

	changes_add(all, kind, before, after);
	document_each(change, all)
		if (differ(old, change_old(change), new, change_new(change)))
			json_array_append(changes, change);
}
