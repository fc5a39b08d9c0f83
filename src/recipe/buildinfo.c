#include "recipe/buildinfo.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"

static bool add_package(json_t *info, const GRegex *shape, const char *value)
{
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(shape, value, 0, &match))
		return false;
	g_auto(GStrv) parts = g_match_info_fetch_all(match);
	json_array_append_new(
		document_array(info, "installed"),
		json_pack("{ss ss ss}", "name", parts[1], "version", parts[2], "arch", parts[3]));
	return true;
}

static bool check(const json_t *info, GError **error)
{
	if (g_ascii_strtoull(document_text(info, "format"), NULL, 10) > BUILDINFO_FORMAT)
		return error_set(
			error, ERROR_INPUT,
			"the .BUILDINFO has format %s, and this pkgferry reads up to %d\nUpgrade pkgferry.",
			document_text(info, "format"), BUILDINFO_FORMAT);
	for (const char *const *key =
		     STRINGS("format", "pkgname", "pkgver", "pkgarch", "builddate", "installed");
	     *key; key++)
		if (!json_object_get(info, *key))
			return error_set(error, ERROR_INPUT,
					 "the .BUILDINFO has no '%s', so its build cannot be repeated", *key);
	return g_ascii_string_to_unsigned(document_text(info, "builddate"), 10, 0, G_MAXINT64, NULL, NULL) ||
	       error_set(error, ERROR_INPUT, "the .BUILDINFO is damaged: its builddate is not a number");
}

json_t *buildinfo_parse(const char *text, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(text_after_mark(text), -1);
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", valid, G_REGEX_RAW, 0);
	g_autoptr(GRegex) shape =
		g_regex_new("^([\\w@+][\\w@.+-]*)-([\\w.+:~]+-[\\w.+~]+)-(\\w+)\\z", G_REGEX_RAW, 0, NULL);
	g_autoptr(json_t) info = json_object();

	for (int i = 0; lines[i]; i++) {
		char *key = g_strstrip(lines[i]), *value = strchr(key, '=');
		if (!*key || *key == '#')
			continue;
		if (value) {
			*value++ = '\0';
			g_strchomp(key);
			g_strchug(value);
		}
		if (!value || (g_str_equal(key, "installed") && !add_package(info, shape, value))) {
			error_set(error, ERROR_INPUT, "line %d of the .BUILDINFO is damaged: it is not %s",
				  i + 1, value ? "installed = NAME-VERSION-RELEASE-ARCH" : "key = value");
			return NULL;
		}
		if (!g_str_equal(key, "installed"))
			document_set_string(info, key, value);
	}
	return check(info, error) ? g_steal_pointer(&info) : NULL;
}
