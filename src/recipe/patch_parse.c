#include "recipe/patch.h"

#include <string.h>

typedef struct {
	const char *at;
	int line;
	bool drops_returns; /* as patch does for a diff that was saved with CRLF */
} Reader;

static char *next_line(Reader *reader)
{
	size_t length = strcspn(reader->at, "\n");
	bool has_break = reader->at[length];
	size_t kept = length - (reader->drops_returns && length && reader->at[length - 1] == '\r');
	char *line = g_strdup_printf("%.*s\n", (int)kept, reader->at);

	reader->at += length + has_break;
	reader->line++;
	return line;
}

static void hunk_free(void *data)
{
	g_ptr_array_unref(((Hunk *)data)->lines);
	g_free(data);
}

static void file_patch_free(void *data)
{
	FilePatch *patch = data;

	g_free(patch->old_path);
	g_free(patch->new_path);
	g_ptr_array_unref(patch->hunks);
	g_free(patch);
}

/* A name ends at a tab, or without one at the first space. One with too few folders is no name. */
static char *parse_path(const char *header, int strip)
{
	const char *name = header + strlen("--- ");
	bool is_quoted = name[0] == '"' && strchr(name + 1, '"');
	size_t length = is_quoted ? (size_t)(strrchr(name, '"') - name - 1)
				  : strcspn(name, strchr(name, '\t') ? "\t" : " \r\n");
	g_autofree char *raw = g_strndup(name + is_quoted, length);
	g_autofree char *path =
		is_quoted && !g_str_has_suffix(raw, "\\") ? g_strcompress(raw) : g_strdup(raw);
	const char *rest = path;

	if (g_str_equal(path, "/dev/null"))
		return NULL;
	for (; strip > 0 && strchr(rest, '/'); strip--)
		rest += strcspn(rest, "/") + strspn(rest + strcspn(rest, "/"), "/");
	while (g_str_has_prefix(rest, "./"))
		rest += 2;
	return g_strdup(strip ? "" : rest);
}

/* Reads "START[,COUNT]" after `prefix`. */
static const char *parse_range(const char *text, const char *prefix, int *start, int *count)
{
	char *end;

	if (!text || !g_str_has_prefix(text, prefix) || !g_ascii_isdigit(text[strlen(prefix)]))
		return NULL;
	guint64 first = g_ascii_strtoull(text + strlen(prefix), &end, 10);
	guint64 size = *end == ',' ? g_ascii_strtoull(end + 1, &end, 10) : 1;
	*start = (int)MIN(first, PATCH_SIZE_LIMIT);
	*count = (int)MIN(size, PATCH_SIZE_LIMIT);
	return end;
}

static bool malformed(const Reader *reader, GError **error)
{
	return error_set(error, ERROR_INPUT,
			 "line %d: the hunk does not have the lines that its header counts", reader->line);
}

static bool parse_hunk(Reader *reader, FilePatch *patch, GError **error)
{
	g_autofree char *header = next_line(reader);
	Hunk *hunk = g_new0(Hunk, 1);
	int old_left = 0, new_start, new_left = 0;

	hunk->lines = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(patch->hunks, hunk);
	if (!parse_range(parse_range(header, "@@ -", &hunk->old_start, &old_left), " +", &new_start,
			 &new_left))
		return error_set(error, ERROR_INPUT, "line %d: a hunk's header is damaged", reader->line);
	/* An empty range is named by the line before it. */
	hunk->old_start += old_left == 0;

	while (old_left > 0 || new_left > 0) {
		/* Editors drop blank lines at the end of a file, and the space in front of blank lines and
		 * tabs. */
		bool at_end = !strchr(reader->at, '\n');
		if (at_end && (old_left != new_left || old_left > 3))
			return malformed(reader, error);
		/* patch does not read a last line that has no line break. */
		if (at_end)
			reader->at += strlen(reader->at);
		g_autofree char *line = next_line(reader);
		bool is_bare = line[0] == '\n' || line[0] == '\t';
		int kind = is_bare ? ' ' : line[0];
		old_left -= kind != '+';
		new_left -= kind != '-';
		if (!strchr(" -+", kind) || old_left < 0 || new_left < 0)
			return malformed(reader, error);
		if (*reader->at == '\\') {
			g_free(next_line(reader));
			line[strlen(line) - 1] = '\0';
		}
		g_ptr_array_add(hunk->lines, g_strconcat(is_bare ? " " : "", line, NULL));
	}
	return true;
}

GPtrArray *patch_parse(const char *text, int strip, GError **error)
{
	g_autoptr(GPtrArray) patches = g_ptr_array_new_with_free_func(file_patch_free);
	Reader reader = { text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0) };

	while (*reader.at) {
		if (g_str_has_prefix(reader.at, "@@ -") && patches->len) {
			if (!parse_hunk(&reader, patches->pdata[patches->len - 1], error))
				return NULL;
			continue;
		}
		reader.drops_returns = false;
		g_autofree char *line = next_line(&reader);
		if (!g_str_has_prefix(line, "--- ") || !g_str_has_prefix(reader.at, "+++ "))
			continue;
		g_autofree char *second = next_line(&reader);
		FilePatch *patch = g_new(FilePatch, 1);
		*patch = (FilePatch){ parse_path(line, strip), parse_path(second, strip),
				      g_ptr_array_new_with_free_func(hunk_free) };
		g_ptr_array_add(patches, patch);
		reader.drops_returns = g_str_has_suffix(second, "\r\n");
	}
	if (*text && !patches->len) {
		error_set(error, ERROR_INPUT, "line 1: this is not a unified diff");
		return NULL;
	}
	return g_steal_pointer(&patches);
}
