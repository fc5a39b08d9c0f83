#include "recipe/patch.h"

#include <string.h>

enum {
	MOST_FUZZ = 2
};

/* Lines are interned, so that they compare by address. */
typedef struct {
	GStringChunk *strings;
	GPtrArray *lines;
	int copied; /* lines that are in the result already, or dropped from it */
	int offset; /* by how much the last hunk had moved */
	GString *result;
} Target;

/* What a hunk expects to find, and how much of that is context at either end. */
typedef struct {
	GPtrArray *lines;
	int leading, trailing;
	int start; /* where, from 0 */
} Pattern;

const char *patch_verdict_name(PatchVerdict verdict)
{
	static const char *const names[] = { "applies", "fuzz", "upstream", "fails" };

	return names[verdict];
}

static char kind_of(const Hunk *hunk, guint index)
{
	return *(const char *)hunk->lines->pdata[index];
}

static Pattern make_pattern(const Target *target, const Hunk *hunk, char absent)
{
	Pattern pattern = { g_ptr_array_new(), .start = hunk->old_start - 1 };
	int count = (int)hunk->lines->len;

	for (int i = 0; i < count; i++)
		if (kind_of(hunk, i) != absent)
			g_ptr_array_add(pattern.lines,
					g_string_chunk_insert_const(target->strings,
								    (char *)hunk->lines->pdata[i] + 1));
	while (pattern.leading < count && kind_of(hunk, pattern.leading) == ' ')
		pattern.leading++;
	while (pattern.leading + pattern.trailing < count &&
	       kind_of(hunk, count - 1 - pattern.trailing) == ' ')
		pattern.trailing++;
	return pattern;
}

static bool matches(const Target *target, const Pattern *pattern, int where, int skip_first, int skip_last)
{
	int end = (int)pattern->lines->len - skip_last;

	if (where < 0 || where + pattern->leading < target->copied || where + end > (int)target->lines->len)
		return false;
	for (int i = skip_first; i < end; i++)
		if (pattern->lines->pdata[i] != target->lines->pdata[where + i])
			return false;
	return true;
}

/* The line at which the pattern starts, nearest to where it should; or -1. Less context at one end than at
 * the other means that the hunk belongs at that end of the file, until fuzz has evened it out. */
static int locate(const Target *target, const Pattern *pattern, int fuzz)
{
	int context = MAX(pattern->leading, pattern->trailing);
	int skip_first = fuzz + pattern->leading - context;
	int skip_last = fuzz + pattern->trailing - context;
	int count = (int)target->lines->len;
	int guess = CLAMP(pattern->start + target->offset, 0, count);

	if (fuzz > context)
		return -1;
	if (!pattern->lines->len)
		return MAX(guess, target->copied);
	if (skip_first < 0 && pattern->start <= 0)
		return matches(target, pattern, 0, 0, skip_last) ? 0 : -1;
	skip_first = MAX(skip_first, 0);
	if (skip_last < 0) {
		int last = count - (int)pattern->lines->len;
		return matches(target, pattern, last, skip_first, 0) ? last : -1;
	}
	for (int distance = 0; distance <= count; distance++) {
		if (matches(target, pattern, guess + distance, skip_first, skip_last))
			return guess + distance;
		if (matches(target, pattern, guess - distance, skip_first, skip_last))
			return guess - distance;
	}
	return -1;
}

static void append_line(GString *text, const char *line)
{
	if (text->len && text->str[text->len - 1] != '\n')
		g_string_append_c(text, '\n');
	g_string_append(text, line);
}

static void copy_until(Target *target, int end)
{
	for (; target->copied < MIN(end, (int)target->lines->len); target->copied++)
		append_line(target->result, target->lines->pdata[target->copied]);
}

/* Context comes from the file, since with fuzz the hunk's may differ. */
static void splice(Target *target, const Hunk *hunk, int where)
{
	for (guint i = 0; i < hunk->lines->len; i++) {
		char kind = kind_of(hunk, i);
		if (kind != ' ')
			copy_until(target, where);
		if (kind == '+')
			append_line(target->result, (char *)hunk->lines->pdata[i] + 1);
		else
			where++;
		if (kind == '-')
			target->copied = where;
	}
}

static void reject(const Hunk *hunk, GString *rejects)
{
	g_string_append_printf(rejects, "@@ near line %d @@\n", hunk->old_start);
	for (guint i = 0; i < hunk->lines->len; i++)
		append_line(rejects, hunk->lines->pdata[i]);
}

/* Like patch, this prefers a close match in reverse to a looser one forward. */
static PatchVerdict apply_hunk(Target *target, const Hunk *hunk, bool try_reverse)
{
	Pattern forward = make_pattern(target, hunk, '+');
	Pattern reverse = make_pattern(target, hunk, '-');
	PatchVerdict verdict = PATCH_FAILS;

	for (int fuzz = 0; fuzz <= MOST_FUZZ && verdict == PATCH_FAILS; fuzz++) {
		int where = locate(target, &forward, fuzz);
		if (where >= 0) {
			splice(target, hunk, where);
			target->offset = where - forward.start;
			verdict = fuzz ? PATCH_FUZZY : PATCH_APPLIES;
		} else if (try_reverse && locate(target, &reverse, fuzz) >= 0) {
			verdict = PATCH_UPSTREAM;
		}
	}
	g_ptr_array_unref(forward.lines);
	g_ptr_array_unref(reverse.lines);
	return verdict;
}

PatchVerdict patch_apply(const FilePatch *patch, GString *text, GString *rejects)
{
	g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	g_autoptr(GString) result = g_string_new(NULL);
	Target target = { strings, lines, .result = result };
	PatchVerdict worst = PATCH_APPLIES;
	guint upstream = 0;

	for (const char *at = text->str; *at;) {
		size_t length = strcspn(at, "\n");
		g_autofree char *line = g_strndup(at, length + 1);
		g_ptr_array_add(lines, g_string_chunk_insert_const(strings, line));
		at += strlen(line);
	}
	for (guint i = 0; i < patch->hunks->len; i++) {
		/* patch looks at the first hunk only, and would then skip the rest, which a porter still
		 * needs. */
		PatchVerdict verdict = apply_hunk(&target, patch->hunks->pdata[i], i == 0 || upstream);
		if (verdict == PATCH_FAILS && i > 0 && !upstream &&
		    apply_hunk(&target, patch->hunks->pdata[i], true) == PATCH_UPSTREAM)
			verdict = PATCH_UPSTREAM;
		if (verdict == PATCH_FAILS)
			reject(patch->hunks->pdata[i], rejects);
		upstream += verdict == PATCH_UPSTREAM;
		worst = MAX(worst, verdict);
	}
	copy_until(&target, (int)lines->len);
	g_string_assign(text, result->str);
	return upstream && upstream < patch->hunks->len ? PATCH_FAILS : worst;
}
