#include "diagnose/branches.h"

#include <string.h>

#include "diagnose/line.h"

enum {
	BRANCH_TEXT_LIMIT = 160,
	LIST_LIMIT = 40,
};

/* One open #if. */
typedef struct {
	int first_line;
	Truth current; /* whether this branch is compiled */
	Truth earlier; /* whether one before it is */
	bool names_arch;
	bool wanted;
	json_t *branches, *definitions;
} Chain;

typedef struct {
	const char *arch;
	const char *name; /* a definition of this is sought, or else */
	int fallback;	  /* the chain around this line */
	GArray *open;
	json_t *found;
	bool visible;
} Search;

static void chain_clear(void *data)
{
	json_decref(((Chain *)data)->branches);
	json_decref(((Chain *)data)->definitions);
}

static char *blank_up_to(char *at, const char *end)
{
	for (; at < end; at++)
		if (*at != '\n')
			*at = ' ';
	return at;
}

/* Comments and string literals become spaces. Line breaks stay. */
static void blank_comments(char *at)
{
	while (*(at += strcspn(at, "/\"'"))) {
		const char *end = at + 1;
		if (at[0] == '/' && at[1] == '*') {
			end = strstr(at + 2, "*/");
			end = end ? end + 2 : at + strlen(at);
		} else if (at[0] == '/' && at[1] == '/') {
			end = strchrnul(at, '\n');
		} else if (at[0] == '/') {
			at++;
			continue;
		} else {
			while (*end && *end != '\n' && *end != *at)
				end += 1 + (*end == '\\' && end[1]);
			end += *end == *at;
		}
		at = blank_up_to(at, end);
	}
}

static bool is_name_character(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

/* Whether what stands before a name makes it a declaration: a type, "#define", or a typedef's brace. */
static bool declares(const char *line, const char *name, const char *after)
{
	static const char *const not_types[] = { "return", "else",  "case",   "goto",  "do", "new",
						 "delete", "throw", "sizeof", "undef", NULL };
	const char *end = name, *start;

	after += strspn(after, " \t");
	if (end == line)
		return *after == '(' && !strchr(after, ';');
	while (end > line && strchr(" \t*&", end[-1]))
		end--;
	if (end == line)
		return *after == '=' && after[1] != '=' && g_str_has_suffix(after, ",");
	if (end[-1] == '}')
		return *after == ';';
	for (start = end; start > line && is_name_character(start[-1]);)
		start--;
	g_autofree char *word = g_strndup(start, end - start);
	if (line[strspn(line, " \t")] == '#')
		return g_str_equal(word, "define");
	return *word && !g_ascii_isdigit(*word) && !g_strv_contains(not_types, word) &&
	       !memchr(line, '=', name - line) && strchr("(=;[{:,", *after) &&
	       (*after == '(' || !memchr(line, '(', name - line));
}

static bool defines(const char *line, const char *name)
{
	int tries = 0;

	for (const char *at = line; tries++ < LIST_LIMIT && (at = strstr(at, name)); at++) {
		const char *after = at + strlen(name);
		if ((at == line || !is_name_character(at[-1])) && !is_name_character(*after) &&
		    declares(line, at, after))
			return true;
	}
	return false;
}

static Chain *innermost(const Search *search)
{
	return search->open->len ? &g_array_index(search->open, Chain, search->open->len - 1) : NULL;
}

static void enter_branch(Search *search, const char *directive, const char *condition, const char *text,
			 int line)
{
	Chain *chain = innermost(search);
	Truth truth = TRUTH_TRUE;

	if (!g_str_equal(directive, "else"))
		truth = condition_evaluate(condition, search->arch, &chain->names_arch);
	if (g_str_has_suffix(directive, "ndef"))
		truth = TRUTH_TRUE - truth;
	chain->current = MIN(truth, TRUTH_TRUE - chain->earlier);
	chain->earlier = MAX(chain->earlier, truth);
	if (json_array_size(chain->branches) < LIST_LIMIT) {
		g_autofree char *shown = slice_text((Slice){ text, text + strlen(text) }, BRANCH_TEXT_LIMIT);
		json_array_append_new(chain->branches, json_pack("{si ss}", "line", line, "text", shown));
	}
}

static void close_chain(Search *search, int line)
{
	const Chain *chain = innermost(search);

	if (chain->wanted && json_array_size(search->found) < LIST_LIMIT)
		json_array_append_new(search->found,
				      json_pack("{si si sO sO}", "first_line", chain->first_line, "last_line",
						line, "definitions", chain->definitions, "branches",
						chain->branches));
	g_array_set_size(search->open, search->open->len - 1);
}

static void read_directive(Search *search, const char *text, int line)
{
	const char *word = text + 1 + strspn(text + 1, " \t");
	g_autofree char *directive = g_strndup(word, strspn(word, "abcdefghijklmnopqrstuvwxyz"));
	bool opens = g_str_has_prefix(directive, "if");

	if (opens) {
		Chain chain = { line, .branches = json_array(), .definitions = json_array() };
		g_array_append_val(search->open, chain);
	}
	if (opens || (search->open->len && g_str_has_prefix(directive, "el")))
		enter_branch(search, directive, word + strlen(directive), text, line);
	else if (search->open->len && g_str_equal(directive, "endif"))
		close_chain(search, line);
}

static void note_definition(Search *search, int line)
{
	for (guint i = 0; i < MIN(search->open->len, LIST_LIMIT); i++) {
		Chain *chain = &g_array_index(search->open, Chain, i);
		if (chain->current != TRUTH_FALSE)
			continue;
		chain->wanted |= chain->names_arch;
		if (json_array_size(chain->definitions) < LIST_LIMIT)
			json_array_append_new(chain->definitions, json_integer(line));
		return;
	}
	search->visible = true;
}

/* Ends the line at `at` with a NUL, with its continuations joined, and returns the next. */
static char *cut_line(char *at, int *lines)
{
	for (;; ++*lines) {
		char *end = strchrnul(at, '\n'), *last = end;
		if (last > at && last[-1] == '\r')
			*--last = ' ';
		if (!*end)
			return end;
		if (last == at || last[-1] != '\\') {
			*end = '\0';
			return end + 1;
		}
		last[-1] = *end = ' ';
		at = end + 1;
	}
}

static void walk(Search *search, const char *source)
{
	g_autofree char *text = g_strdup(source);
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(Chain));
	int number = 1;

	g_array_set_clear_func(open, chain_clear);
	search->open = open;
	blank_comments(text);
	for (char *line = text, *next; *line; line = next, number++) {
		int first = number;
		next = cut_line(line, &number);
		const char *start = line + strspn(g_strchomp(line), " \t");
		if (*start == '#')
			read_directive(search, start, first);
		if (search->name && defines(line, search->name))
			note_definition(search, first);
		Chain *chain = innermost(search);
		if (first == search->fallback && chain && chain->names_arch && chain->current != TRUTH_FALSE)
			chain->wanted = true;
	}
	search->open = NULL;
}

bool branches_find_definitions(const char *source, const char *name, const char *arch, json_t *chains)
{
	Search search = { arch, name, .found = chains };

	walk(&search, source);
	return !search.visible;
}

void branches_find_fallback(const char *source, int line, const char *arch, json_t *chains)
{
	Search search = { arch, .fallback = line, .found = chains };

	walk(&search, source);
}
