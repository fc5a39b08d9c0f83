#include "root/stage0/rules.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"
#include "model/items.h"
#include "root/stage0/index.h"
#include "store/tree.h"

enum {
	NAMES_PER_LINE_LIMIT = 1000
};

struct Stage0Rules {
	GHashTable *names; /* Arch's name, to a GStrv */
	GPtrArray *lines;  /* GStrvs as they were written, with Arch's name or pattern first */
	GPtrArray *fixups;
};

static const struct {
	const char *word;
	unsigned word_count;
} kinds[] = {
	[FIXUP_DROP] = { "drop", 3 }, [FIXUP_MOVE] = { "move", 4 }, [FIXUP_FOLDER] = { "folder", 4 },
	[FIXUP_LINK] = { "link", 4 }, [FIXUP_FILE] = { "file", 5 }, [FIXUP_APPEND] = { "append", 4 },
};

static void fixup_free(Fixup *fixup)
{
	g_free(fixup->packages);
	g_free(fixup->path);
	g_free(fixup->argument);
	g_free(fixup);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixup, fixup_free)

Stage0Rules *stage0_rules_new(void)
{
	Stage0Rules *rules = g_new0(Stage0Rules, 1);

	rules->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
	rules->lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	rules->fixups = g_ptr_array_new_with_free_func((GDestroyNotify)fixup_free);
	return rules;
}

void stage0_rules_free(Stage0Rules *rules)
{
	g_hash_table_unref(rules->names);
	g_ptr_array_unref(rules->lines);
	g_ptr_array_unref(rules->fixups);
	g_free(rules);
}

static bool is_debian_pattern(const char *word)
{
	bool is_marked =
		g_str_has_prefix(word, STAGE0_SOURCE_MARK) || g_str_has_prefix(word, STAGE0_LIBRARY_MARK);
	g_autofree char *example = g_strdelimit(g_strdup(word), is_marked ? "*:" : "*", 'x');

	return debian_name_is_valid(example);
}

bool stage0_rules_add_name(Stage0Rules *rules, const char *line, GError **error)
{
	g_auto(GStrv) words = settings_split(line);
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	unsigned count = 0;

	if (g_strv_length(words) < 2)
		return error_set(error, ERROR_INPUT,
				 "this line has no Debian package\nWrite Arch's name, then Debian's names.");
	for (char **word = words + 1; *word; word++) {
		char **earlier = **word == '@' ? g_hash_table_lookup(rules->names, *word + 1) : NULL;
		if (!earlier && !is_debian_pattern(*word))
			return error_set(error, ERROR_INPUT,
					 "'%s' is no Debian package name\n"
					 "Write such a name, or '@' and the name of an earlier line.",
					 *word);
		count += earlier ? g_strv_length(earlier) : 1;
		if (count > NAMES_PER_LINE_LIMIT)
			return error_set(error, ERROR_INPUT, "this line stands for more than %d packages",
					 NAMES_PER_LINE_LIMIT);
		if (earlier)
			g_strv_builder_addv(names, (const char **)earlier);
		else
			g_strv_builder_add(names, *word);
	}
	GStrv meaning = g_strv_builder_end(names);
	bool is_pattern = strchr(words[0], '*');

	g_ptr_array_add(rules->lines, is_pattern
					      ? strings_join(STRINGS(words[0]), (const char *const *)meaning)
					      : g_strdupv(words));
	g_hash_table_insert(rules->names, g_strdup(words[0]), meaning);
	return true;
}

static GStrv fill_patterns(char *const *patterns, const char *rest)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (; *patterns; patterns++) {
		g_autoptr(GString) name = g_string_new(*patterns);
		g_string_replace(name, "*", rest, 1);
		g_strv_builder_add(names, name->str);
	}
	return g_strv_builder_end(names);
}

/* The part of the name that the pattern's '*' stands for, or NULL. */
static char *match_star(const char *pattern, const char *name)
{
	size_t before = strcspn(pattern, "*");
	const char *after = pattern + before + 1;

	if (strlen(name) < strlen(pattern) || strncmp(name, pattern, before) != 0 ||
	    !g_str_has_suffix(name, after))
		return NULL;
	return g_strndup(name + before, strlen(name) - before - strlen(after));
}

const char *const *stage0_rules_line(const Stage0Rules *rules, const char *name)
{
	return g_hash_table_lookup(rules->names, name);
}

GPtrArray *stage0_rules_guesses(const Stage0Rules *rules, const char *name, bool are_general)
{
	GPtrArray *guesses = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	for (unsigned i = rules->lines->len; i-- > 0;) {
		char **line = rules->lines->pdata[i];
		bool is_wanted = strchr(*line, '*') && g_str_equal(*line, "*") == are_general;
		g_autofree char *part = is_wanted ? match_star(*line, name) : NULL;
		if (part)
			g_ptr_array_add(guesses, fill_patterns(line + 1, part));
	}
	return guesses;
}

GPtrArray *stage0_rules_arch_names(const Stage0Rules *rules, const char *debian_name)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (unsigned i = 0; i < rules->lines->len; i++) {
		char **line = rules->lines->pdata[i];
		if (line[1][0] == '@')
			continue;
		for (char **word = line + 1; *word; word++) {
			g_autofree char *part = strchr(*word, '*') ? match_star(*word, debian_name) : NULL;
			if (!part && !g_str_equal(*word, debian_name))
				continue;
			GString *name = g_string_new(*line);
			g_string_replace(name, "*", part ?: "*", 1);
			g_ptr_array_add(names, g_string_free(name, FALSE));
		}
	}
	return names;
}

static bool check_path(const char *path, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);

	for (char **part = parts; *part; part++)
		if (!file_name_is_plain(*part))
			return error_set(error, ERROR_INPUT,
					 "'%s' is no path in a package\nWrite it like usr/bin/cc.", path);
	return true;
}

static bool parse_mode(const char *text, mode_t *mode, GError **error)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 8, 0, 07777, &number, NULL))
		return error_set(error, ERROR_INPUT, "'%s' is no mode\nWrite it like 755.", text);
	*mode = number;
	return true;
}

static bool parse_source(Fixup *fixup, const char *name, const json_t *files, GError **error)
{
	fixup->argument = g_strdup(file_from_json(tree_find(files, name)).sha256);
	return fixup->argument ||
	       error_set(error, ERROR_INPUT, "the profile has no file %s\nAdd it to the profile's folder.",
			 name);
}

static bool parse_arguments(Fixup *fixup, char *const *words, const json_t *files, GError **error)
{
	switch (fixup->kind) {
	case FIXUP_DROP:
		return true;
	case FIXUP_FOLDER:
		return parse_mode(words[0], &fixup->mode, error);
	case FIXUP_FILE:
		return parse_source(fixup, words[1], files, error) &&
		       parse_mode(words[0], &fixup->mode, error);
	case FIXUP_APPEND:
		return parse_source(fixup, words[0], files, error);
	default:
		fixup->argument = g_strdup(words[0]);
		return fixup->kind == FIXUP_LINK || check_path(words[0], error);
	}
}

bool stage0_rules_add_fixup(Stage0Rules *rules, const char *line, const json_t *files, GError **error)
{
	g_auto(GStrv) words = settings_split(line);

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
		if (g_strv_length(words) != kinds[kind].word_count ||
		    !g_str_equal(words[1], kinds[kind].word))
			continue;
		g_autoptr(Fixup) fixup = g_new0(Fixup, 1);
		*fixup = (Fixup){ kind, g_strdup(words[0]), g_strdup(words[2]) };
		if (!check_path(fixup->path, error) || !parse_arguments(fixup, words + 3, files, error))
			return false;
		g_ptr_array_add(rules->fixups, g_steal_pointer(&fixup));
		return true;
	}
	return error_set(error, ERROR_INPUT,
			 "this is no fixup\nWrite a package, then 'drop PATTERN', 'move FOLDER FOLDER', "
			 "'folder PATH MODE', 'link PATH TARGET', 'file PATH MODE SOURCE' or 'append PATTERN "
			 "SOURCE'.");
}

GPtrArray *stage0_rules_fixups(const Stage0Rules *rules, const char *package, bool is_debian)
{
	GPtrArray *fixups = g_ptr_array_new();

	for (unsigned i = 0; i < rules->fixups->len; i++) {
		Fixup *fixup = rules->fixups->pdata[i];
		if (is_debian ? g_pattern_match_simple(fixup->packages, package)
			      : g_str_equal(fixup->packages, package))
			g_ptr_array_add(fixups, fixup);
	}
	return fixups;
}

static bool is_table(const char *path, const char *table)
{
	return g_str_has_prefix(path, table) &&
	       (!path[strlen(table)] || g_str_has_prefix(path + strlen(table), ".d/"));
}

static bool add_line(Stage0Rules *rules, const Profile *profile, const char *table, const char *text,
		     GError **error)
{
	const char *multiarch = profile_get(profile, "stage0", "Multiarch");
	g_autoptr(GString) line = g_string_new(text);
	bool needs_multiarch = g_string_replace(line, "$multiarch", multiarch ? multiarch : "", 0) > 0;

	if (!*text || (needs_multiarch && !multiarch))
		return true;
	if (is_table(table, "names"))
		return stage0_rules_add_name(rules, line->str, error);
	return stage0_rules_add_fixup(rules, line->str, profile_files(profile->document), error);
}

static bool load_table(Stage0Rules *rules, const Profile *profile, const char *name, GError **error)
{
	g_autofree char *path = profile_file(profile, name);
	g_auto(GStrv) lines = settings_read_lines(path, error);

	if (!lines)
		g_prefix_error(error, "profile %s: %s: ", profile->name, name);
	for (int i = 0; lines && lines[i]; i++) {
		if (add_line(rules, profile, name, lines[i], error))
			continue;
		g_prefix_error(error, "profile %s: %s:%d: ", profile->name, name, i + 1);
		return false;
	}
	return lines != NULL;
}

Stage0Rules *stage0_rules_load(const Profile *profile, GError **error)
{
	g_autoptr(Stage0Rules) rules = stage0_rules_new();

	files_each(entry, profile_files(profile->document)) {
		const char *name = entry.name;
		if ((is_table(name, "names") || is_table(name, "fixups")) &&
		    !load_table(rules, profile, name, error))
			return NULL;
	}
	return g_steal_pointer(&rules);
}
