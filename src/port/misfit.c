#include "port/misfit.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
	SHOWN_BYTES = 100
};

typedef struct {
	GPtrArray *wanted; /* the hunk's lines of context and those that it removes, each with its sign */
	char **lines;	   /* of the file */
	long count;
} Fitting;

static GStrv split_lines(const char *text)
{
	GStrv lines = g_strsplit_set(text, "\n", -1);

	for (char **line = lines; *line; line++)
		if (g_str_has_suffix(*line, "\r"))
			(*line)[strlen(*line) - 1] = '\0';
	return lines;
}

/* Returns the index in the file at which the header places it. */
static long read_hunk(char **header, GPtrArray *wanted)
{
	char *rest;
	gint64 start = g_ascii_strtoll(*header + strlen("@@ -"), &rest, 10);
	guint64 size = *rest == ',' ? g_ascii_strtoull(rest + 1, NULL, 10) : 1;

	for (char **line = header + 1; *line && wanted->len < size; line++)
		if (**line != '+' && **line != '\\')
			g_ptr_array_add(wanted, **line ? *line : " ");
	return (long)CLAMP(start, 1, G_MAXINT) - 1;
}

static const char *line_at(const Fitting *fitting, long at)
{
	return at < fitting->count ? fitting->lines[at] : NULL;
}

static bool agrees(const Fitting *fitting, long start, guint index)
{
	return g_strcmp0(line_at(fitting, start + index), (char *)fitting->wanted->pdata[index] + 1) == 0;
}

/* Long lines weigh more, since blank ones and braces agree anywhere. */
static size_t weigh(const Fitting *fitting, long start)
{
	size_t weight = 0;

	for (guint i = 0; i < fitting->wanted->len; i++)
		if (agrees(fitting, start, i))
			weight += strlen(fitting->wanted->pdata[i]) - 1;
	return weight;
}

static long find_place(const Fitting *fitting, long stated)
{
	long best = stated;
	size_t most = weigh(fitting, stated);

	for (long start = 0; start < fitting->count; start++) {
		size_t weight = weigh(fitting, start);

		if (weight > most || (weight == most && labs(start - stated) < labs(best - stated))) {
			most = weight;
			best = start;
		}
	}
	return best;
}

static bool has_line(const Fitting *fitting, const char *text)
{
	return g_strv_contains((const char *const *)fitting->lines, text);
}

/* patch can overlook some context, but never a line that it is to remove. -1 if all agree. */
static int find_culprit(const Fitting *fitting, long start)
{
	int first = -1;

	for (guint i = 0; i < fitting->wanted->len; i++) {
		const char *line = fitting->wanted->pdata[i];

		if (*line == '-' && !has_line(fitting, line + 1))
			return (int)i;
		if (first < 0 && !agrees(fitting, start, i))
			first = (int)i;
	}
	return first;
}

char *misfit_describe(const char *patch, guint header, const char *file)
{
	g_auto(GStrv) patch_lines = split_lines(patch);
	g_auto(GStrv) lines = split_lines(file);
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();
	const Fitting fitting = { wanted, lines, (long)g_strv_length(lines) - g_str_has_suffix(file, "\n") };

	if (!header || header > g_strv_length(patch_lines) ||
	    !g_str_has_prefix(patch_lines[header - 1], "@@ -"))
		return NULL;

	long start = find_place(&fitting, read_hunk(patch_lines + header - 1, wanted));
	int culprit = find_culprit(&fitting, start);
	if (culprit < 0)
		return NULL;

	const char *expected = (char *)wanted->pdata[culprit] + 1;
	const char *found = line_at(&fitting, start + culprit);
	return found ? g_strdup_printf("line %ld is '%.*s', not '%.*s'", start + culprit + 1, SHOWN_BYTES,
				       found, SHOWN_BYTES, expected)
		     : g_strdup_printf("the file ends before line %ld, '%.*s'", start + culprit + 1,
				       SHOWN_BYTES, expected);
}
