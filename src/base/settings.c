#include "base/settings.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"

static void blank_comment(char *line)
{
	for (char *at = line; (at = strchr(at, '#')); at++)
		if (at == line || g_ascii_isspace(at[-1])) {
			*at = '\0';
			return;
		}
}

GStrv settings_read_lines(const char *path, GError **error)
{
	size_t size;
	g_autofree char *text = file_read(path, SETTINGS_SIZE_LIMIT, &size, error);

	if (!text)
		return NULL;
	if (strlen(text) != size) {
		error_set(error, ERROR_INPUT, "%s:1: this is not UTF-8 text\nSave the file as UTF-8.", path);
		return NULL;
	}
	g_autoptr(GString) clean = g_string_new(text_after_mark(text));
	/* Text that was copied from a web page has no-break spaces. */
	g_string_replace(clean, "\xc2\xa0", " ", 0);
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", clean->str, G_REGEX_RAW, 0);
	for (int i = 0; lines[i]; i++) {
		blank_comment(lines[i]);
		if (!g_utf8_validate(g_strstrip(lines[i]), -1, NULL)) {
			error_set(error, ERROR_INPUT,
				  "%s:%d: this is not UTF-8 text\nSave the file as UTF-8.", path, i + 1);
			return NULL;
		}
	}
	return g_steal_pointer(&lines);
}

/* The name in "[name]", or NULL for another kind of line. */
static char *group_name(const char *line)
{
	if (line[0] != '[' || !g_str_has_suffix(line, "]"))
		return NULL;
	return g_strstrip(g_strndup(line + 1, strlen(line) - 2));
}

static char *key_name(const char *line)
{
	const char *equals = strchr(line, '=');

	return equals && equals != line ? g_strstrip(g_strndup(line, equals - line)) : NULL;
}

static const SettingsGroup *find_group(const SettingsGroup *schema, const char *name)
{
	for (; schema->group; schema++)
		if (g_pattern_match_simple(schema->group, name))
			return schema;
	return NULL;
}

static bool allows_key(const SettingsGroup *group, const char *key)
{
	g_auto(GStrv) patterns = settings_split(group->keys);

	for (char **pattern = patterns; *pattern; pattern++)
		if (g_pattern_match_simple(*pattern, key))
			return !strpbrk(key, "[]");
	return false;
}

static bool add_group(const SettingsGroup *schema, const char *name, GError **error)
{
	if (g_regex_match_simple("^[^][[:cntrl:]]+\\z", name, 0, 0) && find_group(schema, name))
		return true;
	g_autoptr(GString) known = g_string_new(NULL);
	for (; schema->group; schema++)
		g_string_append_printf(known, " [%s]", schema->group);
	return error_set(error, ERROR_INPUT, "unknown section [%s]\nThe sections are%s.", name, known->str);
}

/* Quotes around a whole value are a habit from the shell, and no part of it. */
static char *value_of(const char *line)
{
	g_autofree char *value = g_strstrip(g_strdup(strchr(line, '=') + 1));
	const char *closing = value[0] == '"' ? strchr(value + 1, '"') : NULL;

	return closing && !closing[1] ? g_strndup(value + 1, closing - value - 1) : g_steal_pointer(&value);
}

static bool add_key(GKeyFile *file, const SettingsGroup *schema, const char *group, const char *line,
		    int format, GError **error)
{
	g_autofree char *key = key_name(line);

	if (!key)
		return error_set(error, ERROR_INPUT,
				 "'%.60s' is not a setting\nWrite Key=value or [section].", line);
	if (!group)
		return error_set(error, ERROR_INPUT,
				 "%s stands before any section\nPut a [section] line above it.", key);

	const SettingsGroup *allowed = find_group(schema, group);
	g_autofree char *value = value_of(line);
	if (!allows_key(allowed, key))
		return error_set(error, ERROR_INPUT, "unknown key '%s' in [%s]\nThe keys there are: %s.", key,
				 group, allowed->keys);
	if (g_key_file_has_key(file, group, key, NULL))
		return error_set(error, ERROR_INPUT, "%s is set twice in [%s]\nKeep one of the lines.", key,
				 group);
	if (g_str_equal(key, "Format") && !g_ascii_string_to_signed(value, 10, 1, format, NULL, NULL))
		return error_set(
			error, ERROR_INPUT,
			"format %s is not one that this pkgferry reads (up to %d)\nUpgrade pkgferry.", value,
			format);
	g_key_file_set_string(file, group, key, value);
	return true;
}

/* GKeyFile's own parser knows no line numbers, and lets a repeated key pass in silence. */
GKeyFile *settings_load(const char *path, const SettingsGroup *schema, int format, GError **error)
{
	g_auto(GStrv) lines = settings_read_lines(path, error);
	g_autoptr(GKeyFile) file = g_key_file_new();
	g_autofree char *group = NULL;

	if (!lines)
		return NULL;
	for (int i = 0; lines[i]; i++) {
		char *name = group_name(lines[i]);
		if (name) {
			g_free(group);
			group = name;
		}
		if (name ? !add_group(schema, name, error)
			 : *lines[i] && !add_key(file, schema, group, lines[i], format, error)) {
			g_prefix_error(error, "%s:%d: ", path, i + 1);
			return NULL;
		}
		/* A section exists even with no key in it. */
		if (name && !g_key_file_has_group(file, name)) {
			g_key_file_set_string(file, name, "Format", "");
			g_key_file_remove_key(file, name, "Format", NULL);
		}
	}
	return g_steal_pointer(&file);
}

bool settings_reject(const char *path, const char *group, const char *key, const char *expected,
		     GError **error)
{
	g_auto(GStrv) lines = settings_read_lines(path, NULL);
	bool inside = false;

	for (int i = 0; lines && lines[i]; i++) {
		g_autofree char *section = group_name(lines[i]);
		g_autofree char *name = key_name(lines[i]);
		if (section)
			inside = g_str_equal(section, group);
		else if (inside && g_strcmp0(name, key) == 0)
			return error_set(error, ERROR_INPUT, "%s:%d: bad value in '%s'\n%s must be %s.", path,
					 i + 1, lines[i], key, expected);
	}
	return error_set(error, ERROR_INPUT, "%s: [%s] lacks %s\n%s must be %s.", path, group, key, key,
			 expected);
}

GStrv settings_split(const char *value)
{
	g_auto(GStrv) pieces = g_strsplit_set(value ? value : "", " \t\r\n,;", -1);
	g_autoptr(GStrvBuilder) items = g_strv_builder_new();

	for (char **piece = pieces; *piece; piece++)
		if (**piece)
			g_strv_builder_add(items, *piece);
	return g_strv_builder_end(items);
}

bool settings_parse_flag(const char *text, bool *flag)
{
	g_autofree char *word = g_ascii_strdown(text, -1);

	*flag = g_strv_contains(STRINGS("true", "yes", "on", "1"), word);
	return *flag || g_strv_contains(STRINGS("false", "no", "off", "0"), word);
}

/* Reads a decimal number, and returns what follows it in lower case; NULL if there is no number. */
static char *parse_quantity(const char *text, double *number)
{
	char *end;

	*number = g_ascii_strtod(text, &end);
	if (end == text || end != text + strspn(text, "0123456789."))
		return NULL;
	return g_strstrip(g_ascii_strdown(end, -1));
}

static bool scale(double number, double factor, gint64 *result)
{
	if (number * factor >= (double)G_MAXINT64 / G_USEC_PER_SEC * 1000)
		return false;
	*result = (gint64)(number * factor);
	return true;
}

bool settings_parse_duration(const char *text, gint64 *seconds)
{
	static const struct {
		const char *unit;
		int seconds;
	} units[] = { { "", 1 },     { "s", 1 },     { "m", 60 },    { "min", 60 },
		      { "h", 3600 }, { "d", 86400 }, { "w", 604800 } };
	double number;
	g_autofree char *unit = parse_quantity(text, &number);

	for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++)
		if (g_str_equal(unit, units[i].unit))
			return scale(number, units[i].seconds, seconds) && *seconds <= G_MAXINT32;
	return false;
}

bool settings_parse_size(const char *text, gint64 *bytes)
{
	static const char prefixes[] = "kmgt";
	double number;
	g_autofree char *unit = parse_quantity(text, &number);

	if (!unit || !g_regex_match_simple("^(b|[kmgt](i?b)?)?\\z", unit, 0, 0))
		return false;
	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
	return scale(number, prefix ? (double)(1ULL << (10 * (prefix - prefixes + 1))) : 1, bytes);
}
