/* Reads a regular expression for the plain texts without which it cannot match. */
#include "diagnose/keywords.h"

#include <string.h>

enum {
	SURE_SIZE = 12 /* a keyword this long is rare enough; beyond it, fewer are better */
};

/* These change how the text after them is read, or end a match early. */
#define UNREADABLE_SYNTAX "(?<!\\\\)(?:\\\\\\\\)*(?:\\\\[QEc]|\\(\\*|\\(\\?(?:[#C]|[a-zA-Z^-]*x))"

const char *pattern_end_of_class(const char *at)
{
	at += at[1] == '^';
	at += at[1] == ']';
	while (at[1] && *++at != ']') {
		size_t name = g_str_has_prefix(at, "[:") ? strspn(at + 2, "^" G_CSET_a_2_z) : 0;
		if (name && g_str_has_prefix(at + 2 + name, ":]"))
			at += name + 3;
		else if (*at == '\\' && at[1])
			at++;
	}
	return at;
}

static const char *end_of_group(const char *at)
{
	while (at[1] && *++at != ')')
		if (*at == '\\' && at[1])
			at++;
		else if (*at == '(')
			at = end_of_group(at);
		else if (*at == '[')
			at = pattern_end_of_class(at);
	return at;
}

/* A brace that starts no repeat count stands for itself. */
static const char *end_of_count(const char *at)
{
	const char *close = at + 1 + strspn(at + 1, G_CSET_DIGITS ", \t");

	return *close == '}' ? close : at;
}

/* The last character of an escape such as \d, \x20, \p{L} or \k<name>. */
static const char *end_of_escape(const char *at)
{
	if (!*++at)
		return at - 1;
	if (strchr("dDsSwWbBhK", *at))
		return at;
	if (strchr("gkopPx", *at) && (at[1] == '{' || (at[1] == '<' && strchr("gk", *at))))
		return strpbrk(at, "}>") ?: at;
	at += *at == 'g' && at[1] == '-';
	while (g_ascii_isalnum(at[1]))
		at++;
	return at;
}

/* The last character of what starts with a special one. */
static const char *end_of_construct(const char *at)
{
	switch (*at) {
	case '\\':
		return end_of_escape(at);
	case '(':
		return end_of_group(at);
	case '[':
		return pattern_end_of_class(at);
	case '{':
		return end_of_count(at);
	default:
		return at;
	}
}

static GPtrArray *keywords_of_alternatives(const char *at, const char *end);

static size_t worth(const GPtrArray *words)
{
	size_t shortest = SURE_SIZE;

	if (!words)
		return 0;
	for (guint i = 0; i < words->len; i++)
		shortest = MIN(shortest, strlen(words->pdata[i]));
	return shortest < KEYWORD_LEAST ? 0 : shortest * 1000 - MIN(words->len, 999);
}

/* Takes `other`, which may be NULL. */
static void keep_better(GPtrArray **best, GPtrArray *other)
{
	g_autoptr(GPtrArray) loser = other;

	if (worth(other) > worth(*best)) {
		loser = *best;
		*best = other;
	}
}

static void end_run(GString *run, GPtrArray **best)
{
	GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(words, g_strdup(run->str));
	g_string_truncate(run, 0);
	keep_better(best, words);
}

static bool is_optional(char quantifier)
{
	return quantifier == '?' || quantifier == '*' || quantifier == '{';
}

/* NULL for a group that need not take any text: one that is optional, looks around or sets flags. */
static GPtrArray *keywords_of_group(const char *open, const char *close)
{
	const char *body = open + 1;

	if (*close != ')' || is_optional(close[1]))
		return NULL;
	if (g_str_has_prefix(body, "?:"))
		body += 2;
	else if (g_str_has_prefix(body, "?<") && g_ascii_isalpha(body[2]))
		body = MIN(strchrnul(body, '>') + 1, close);
	else if (*body == '?' || *body == '*')
		return NULL;
	return keywords_of_alternatives(body, close);
}

/* Reads up to the next '|'. */
static GPtrArray *keywords_of_sequence(const char **cursor, const char *end)
{
	g_autoptr(GString) run = g_string_new(NULL);
	GPtrArray *best = NULL;
	const char *at = *cursor;

	for (; at < end && *at != '|'; at++) {
		bool is_escaped = *at == '\\' && at[1] && (!g_ascii_isalnum(at[1]) || at[1] == 't');
		if (is_escaped || !strchr("\\([{?*+.^$'", *at)) {
			at += is_escaped;
			g_string_append_c(run, is_escaped && *at == 't' ? '\t' : *at);
			continue;
		}
		if (is_optional(*at) && run->len)
			g_string_truncate(run, run->len - 1);
		end_run(run, &best);
		const char *last = end_of_construct(at);
		if (*at == '(')
			keep_better(&best, keywords_of_group(at, last));
		at = last;
	}
	end_run(run, &best);
	*cursor = at;
	return best;
}

static GPtrArray *keywords_of_alternatives(const char *at, const char *end)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);

	do {
		GPtrArray *words = keywords_of_sequence(&at, end);
		if (!words)
			return NULL;
		g_ptr_array_extend_and_steal(all, words);
	} while (at++ < end);
	return g_steal_pointer(&all);
}

GPtrArray *keywords_of_pattern(const char *pattern)
{
	if (g_regex_match_simple(UNREADABLE_SYNTAX, pattern, G_REGEX_RAW, 0))
		return NULL;
	return keywords_of_alternatives(pattern, pattern + strlen(pattern));
}

bool pattern_may_ignore_case(const char *pattern)
{
	return g_regex_match_simple("\\(\\?[a-zA-Z^]*i", pattern, G_REGEX_RAW, 0);
}
