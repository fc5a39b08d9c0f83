#include "port/patch.h"

#include <string.h>

#include "base/files.h"

#define QUOTED "\"(?:[^\"\\\\]|\\\\.)*+\""
/* git does not quote a name for its spaces, so the second one is known by its prefix. */
#define GIT_NAMES "(?|(" QUOTED "|\\S+) (" QUOTED "|\\S+)|(.+?) ([biw2]/.+?))"

typedef struct {
	Patch *patch;
	GPtrArray *lines; /* without their line breaks */
	guint at;
} Reader;

static const char *peek(const Reader *reader, guint ahead)
{
	return reader->at + ahead < reader->lines->len ? reader->lines->pdata[reader->at + ahead] : NULL;
}

static bool starts(const Reader *reader, guint ahead, const char *prefix)
{
	return peek(reader, ahead) && g_str_has_prefix(peek(reader, ahead), prefix);
}

/* The pattern's groups, from index 1, or NULL if the line does not match. */
static GStrv match_line(const Reader *reader, const char *pattern)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return peek(reader, 0) && g_regex_match(regex, peek(reader, 0), 0, &match)
		       ? g_match_info_fetch_all(match)
		       : NULL;
}

static bool line_is(const Reader *reader, const char *pattern)
{
	g_auto(GStrv) groups = match_line(reader, pattern);

	return groups != NULL;
}

/* A name ends at its closing quote, or else at the first of `ends`. */
static void set_path(char **path, const char *name, const char *ends)
{
	bool is_quoted = name[0] == '"' && strchr(name + 1, '"');
	size_t length = is_quoted ? (size_t)(strrchr(name, '"') - name - 1) : strcspn(name, ends);
	g_autofree char *raw = g_strndup(name + is_quoted, length);

	g_free(*path);
	*path = g_str_equal(raw, "/dev/null")		    ? NULL
		: is_quoted && !g_str_has_suffix(raw, "\\") ? g_strcompress(raw)
							    : g_strdup(raw);
}

static void read_name(Reader *reader, char **path)
{
	const char *name = peek(reader, 0) + strlen("--- ");

	set_path(path, name, strchr(name, '\t') ? "\t" : " \r");
	reader->at++;
}

static bool at_unified(const Reader *reader)
{
	return starts(reader, 0, "--- ") && starts(reader, 1, "+++ ");
}

static bool at_context(const Reader *reader)
{
	return starts(reader, 0, "*** ") && starts(reader, 1, "--- ") && starts(reader, 2, "********");
}

static void read_git_header(Reader *reader, PatchPart *part)
{
	g_auto(GStrv) names = match_line(reader, "diff --git " GIT_NAMES "\\r?$");

	if (names) {
		set_path(&part->old_path, names[1], "\r");
		set_path(&part->new_path, names[2], "\r");
	}
	reader->patch->is_git = true;
	part->git_line = reader->at + 1;
	for (reader->at++; line_is(reader, "(old|new|new file|deleted file) mode |(rename|copy) (from|to) |"
					   "((dis)?similarity )?index |Binary files |GIT binary patch");
	     reader->at++) {
		part->is_rename |= starts(reader, 0, "rename ");
		if (line_is(reader, "Binary|GIT") && !reader->patch->binary_line)
			reader->patch->binary_line = (int)reader->at + 1;
	}
}

static bool skip_hunk(Reader *reader, const PatchPart *part)
{
	g_auto(GStrv) counts = match_line(reader, "@@ -\\d+,?(\\d*) \\+\\d+,?(\\d*)( @@)");

	if (!counts)
		return false;
	guint64 old_left = *counts[1] ? g_ascii_strtoull(counts[1], NULL, 10) : 1;
	guint64 new_left = *counts[2] ? g_ascii_strtoull(counts[2], NULL, 10) : 1;
	g_array_append_vals(part->hunk_lines, &(guint){ reader->at + 1 }, 1);
	reader->patch->deletes_blindly |= !new_left && part->new_path;
	for (reader->at++; peek(reader, 0) && (old_left || new_left || starts(reader, 0, "\\"));
	     reader->at++) {
		char kind = *peek(reader, 0);
		old_left -= old_left && kind != '+' && kind != '\\';
		new_left -= new_left && kind != '-' && kind != '\\';
	}
	return true;
}

static void skip_hunks(Reader *reader, const PatchPart *part)
{
	while (skip_hunk(reader, part))
		;
	/* "-- " begins a mail's signature. */
	for (Reader rest = *reader; line_is(&rest, "[-+@ ]|\\r?$") && !line_is(&rest, "-- ?\\r?$|---");
	     rest.at++)
		if (line_is(&rest, "[-+@]") && !reader->patch->stray_line)
			reader->patch->stray_line = (int)rest.at + 1;
}

static void read_part(Reader *reader, PatchPart *part)
{
	if (starts(reader, 0, "diff --git "))
		read_git_header(reader, part);
	bool is_context = at_context(reader);
	if (!is_context && !at_unified(reader))
		return;
	part->name_line = reader->at + 1;
	read_name(reader, &part->old_path);
	read_name(reader, &part->new_path);
	if (!is_context)
		skip_hunks(reader, part);
	while (is_context && line_is(reader, "\\*{8}|(\\*{3}|---) [\\d,]+ [-*]{4}|[-+! \\\\] "))
		reader->at++;
}

/* git's a/ and b/, or the letters of its diff.mnemonicPrefix. */
static bool has_git_prefixes(const PatchPart *part)
{
	const char *old = part->old_path, *new = part->new_path;

	return (!old || g_regex_match_simple("^[acio1]/", old, G_REGEX_RAW, 0)) &&
	       (!new || g_regex_match_simple("^[biw2]/", new, G_REGEX_RAW, 0)) &&
	       (!old || !new || *old != *new);
}

/* In a repository of many recipes, git's names also have the recipe's folder. */
static char *shared_folder(const GPtrArray *parts)
{
	g_autofree char *folder = NULL;

	for (guint i = 0; i < parts->len && !folder; i++) {
		const char *path = ((PatchPart *)parts->pdata[i])->old_path;
		if (path && g_str_has_suffix(path, "/PKGBUILD"))
			folder = g_strndup(path + 2, strlen(path + 2) - strlen("PKGBUILD"));
	}
	for (guint i = 0; i < parts->len && folder; i++) {
		const PatchPart *part = parts->pdata[i];
		if ((part->old_path && !g_str_has_prefix(part->old_path + 2, folder)) ||
		    (part->new_path && !g_str_has_prefix(part->new_path + 2, folder)))
			g_clear_pointer(&folder, g_free);
	}
	return g_strdup(folder ?: "");
}

static void choose_strip(Patch *patch)
{
	bool is_prefixed = patch->parts->len > 0, is_bare = false;

	for (guint i = 0; i < patch->parts->len; i++) {
		const PatchPart *part = patch->parts->pdata[i];
		is_prefixed &= has_git_prefixes(part);
		is_bare |= !strchr(part->old_path ?: "", '/') && !strchr(part->new_path ?: "", '/');
	}
	patch->folder = is_prefixed ? shared_folder(patch->parts) : g_strdup("");
	if (is_bare)
		patch->strip = 0;
	else if (is_prefixed && (*patch->folder || !patch->strip))
		patch->strip = 1;
	for (const char *at = patch->folder; *at; at++)
		patch->strip += *at == '/';
}

static void strip_path(char **path, int strip)
{
	g_autofree char *whole = g_steal_pointer(path);
	g_auto(GStrv) names = g_strsplit(whole ?: "", "/", -1);
	g_autoptr(GString) rest = g_string_new(NULL);

	for (char **name = names; *name; name++) {
		if ((!**name && name > names) || strip-- > 0 || g_str_equal(*name, "."))
			continue;
		if (!file_name_is_plain(*name))
			return;
		g_string_append_printf(rest, "/%s", *name);
	}
	*path = rest->len ? g_strdup(rest->str + 1) : NULL;
}

char *patch_spell(const Patch *patch, const char *side, const char *path)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (!path)
		return g_strdup("/dev/null");
	for (int i = *patch->folder ? 1 : patch->strip; i > 0; i--)
		g_string_append(name, side);
	g_string_append_printf(name, "%s%s", patch->folder, path);
	g_autofree char *escaped = g_strescape(name->str, NULL);
	return strpbrk(name->str, " \"\\") ? g_strdup_printf("\"%s\"", escaped) : g_strdup(name->str);
}

static void replace_line(GPtrArray *lines, guint number, char *text)
{
	g_autofree char *old = lines->pdata[number - 1];

	lines->pdata[number - 1] = g_strconcat(text, g_str_has_suffix(old, "\r") ? "\r" : "", NULL);
	g_free(text);
}

static void rewrite_names(const Patch *patch, const PatchPart *part, GPtrArray *lines)
{
	g_autofree char *old = patch_spell(patch, "a/", part->old_path ?: part->new_path);
	g_autofree char *new = patch_spell(patch, "b/", part->new_path ?: part->old_path);

	replace_line(lines, part->git_line, g_strdup_printf("diff --git %s %s", old, new));
	if (part->name_line && part->old_path)
		replace_line(lines, part->name_line, g_strconcat("--- ", old, NULL));
	if (part->name_line && part->new_path)
		replace_line(lines, part->name_line + 1, g_strconcat("+++ ", new, NULL));
}

/* patch takes one level for all the names, so it would put a new file into b/ if a diff by git follows
 * others. Nor can it read git's header if a name has a space. */
static void settle_names(Patch *patch, GPtrArray *lines)
{
	bool is_mended = false;

	for (guint i = 0; i < patch->parts->len; i++) {
		PatchPart *part = patch->parts->pdata[i];
		bool is_odd = part->git_line && !patch->strip && has_git_prefixes(part);

		strip_path(&part->old_path, patch->strip + is_odd);
		strip_path(&part->new_path, patch->strip + is_odd);
		bool has_space = strchr(part->old_path ?: "", ' ') || strchr(part->new_path ?: "", ' ');
		if ((is_odd || has_space) && part->git_line && (part->old_path || part->new_path)) {
			rewrite_names(patch, part, lines);
			is_mended = true;
		}
	}
	g_ptr_array_add(lines, g_strdup(""));
	g_ptr_array_add(lines, NULL);
	patch->mended = is_mended ? g_strjoinv("\n", (char **)lines->pdata) : NULL;
}

static void part_free(void *data)
{
	PatchPart *part = data;

	g_array_unref(part->hunk_lines);
	g_free(part->message);
	g_free(part->old_path);
	g_free(part->new_path);
	g_free(part);
}

Patch *patch_outline(const char *text, int usual_strip)
{
	Patch *patch = g_new0(Patch, 1);
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	GString *message = g_string_new(NULL);

	*patch = (Patch){ g_ptr_array_new_with_free_func(part_free), .strip = usual_strip };
	for (const char *at = text_after_mark(text); *at; at += *at == '\n') {
		g_ptr_array_add(lines, g_strndup(at, strcspn(at, "\n")));
		at += strcspn(at, "\n");
	}
	for (Reader reader = { patch, lines }; peek(&reader, 0);) {
		if (!starts(&reader, 0, "diff --git ") && !at_unified(&reader) && !at_context(&reader)) {
			g_string_append_printf(message, "%s\n", (char *)lines->pdata[reader.at++]);
			continue;
		}
		PatchPart *part = g_new0(PatchPart, 1);
		part->message = g_strdup(message->str);
		part->hunk_lines = g_array_new(false, false, sizeof(guint));
		g_string_truncate(message, 0);
		g_ptr_array_add(patch->parts, part);
		read_part(&reader, part);
	}
	patch->trailer = g_string_free(message, FALSE);
	choose_strip(patch);
	settle_names(patch, lines);
	return patch;
}

void patch_free(Patch *patch)
{
	g_ptr_array_unref(patch->parts);
	g_free(patch->trailer);
	g_free(patch->folder);
	g_free(patch->mended);
	g_free(patch);
}
