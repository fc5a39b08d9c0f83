#include "recipe/srcinfo.h"
#include "base/child.h"
#include "base/document.h"
#include "base/files.h"
#include "base/paths.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z DIGITS "@._+-"
#define NEXT_STEP "\nWrite it again with `makepkg --printsrcinfo > .SRCINFO`."

enum {
	NAME_LIMIT = 200 /* leaves room in a file name for the version and the suffix */
};

/* A plan holds tens of thousands of these, so the text is kept in one block of "key\0value\0" pairs. A
 * section is its name followed by its pairs, and ends with an empty key. The pkgbase section comes first. */
struct Srcinfo {
	char *block;
	const char **packages; /* the pkgname sections, sorted by name */
	size_t package_count;
};

typedef struct {
	GString *block;
	size_t sections;
} Parser;

static const char *skip_string(const char *string)
{
	return string + strlen(string) + 1;
}

static const char *skip_pair(const char *key)
{
	return skip_string(skip_string(key));
}

static const char *next_section(const char *section)
{
	const char *key = skip_string(section);

	while (*key)
		key = skip_pair(key);
	return key + 1;
}

static const char *first_value(const char *section, const char *wanted)
{
	for (const char *key = skip_string(section); *key; key = skip_pair(key))
		if (g_str_equal(key, wanted))
			return skip_string(key);
	return "";
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

bool srcinfo_name_is_valid(const char *name)
{
	return consists_of(name, NAME_CHARACTERS) && !strchr("-.", *name) && strlen(name) <= NAME_LIMIT;
}

static bool pkgver_is_valid(const char *pkgver)
{
	for (const char *at = pkgver; *at; at++)
		if (!g_ascii_isgraph(*at) || strchr("/:-", *at))
			return false;
	return *pkgver;
}

static bool refuse_value(const char *key, const char *value, GError **error)
{
	g_autofree char *start = g_strndup(value, 80);
	g_autofree char *shown = g_strescape(start, NULL);

	return error_set(error, ERROR_INPUT, "\"%s\" is not a valid %s", shown, key);
}

static bool value_is_valid(const char *key, const char *value)
{
	if (g_str_equal(key, "pkgbase") || g_str_equal(key, "pkgname"))
		return srcinfo_name_is_valid(value);
	if (g_str_equal(key, "pkgver"))
		return pkgver_is_valid(value);
	if (g_str_equal(key, "pkgrel"))
		return consists_of(value, DIGITS ".");
	if (g_str_equal(key, "epoch"))
		return !*value || consists_of(value, DIGITS);
	return true;
}

static void append_string(GString *block, const char *string)
{
	g_string_append_len(block, string, (gssize)strlen(string) + 1);
}

static bool parse_line(Parser *parser, char *line, GError **error)
{
	line = g_strstrip(line);
	if (!*line || *line == '#')
		return true;

	char *equals = strchr(line, '=');
	if (!equals || equals == line)
		return error_set(error, ERROR_INPUT, "expected \"key = value\"");
	*equals = '\0';

	const char *key = g_strchomp(line);
	const char *value = g_strchug(equals + 1);
	bool opens_base = g_str_equal(key, "pkgbase");

	if (opens_base != (parser->sections == 0))
		return error_set(error, ERROR_INPUT, "pkgbase must come first, and only once");
	if (!value_is_valid(key, value))
		return refuse_value(key, value, error);

	if (g_str_equal(key, "pkgname")) {
		if (parser->sections++ > SRCINFO_PACKAGE_LIMIT)
			return error_set(error, ERROR_INPUT, "more than %d packages", SRCINFO_PACKAGE_LIMIT);
		append_string(parser->block, "");
	} else if (opens_base) {
		parser->sections++;
	} else {
		append_string(parser->block, key);
	}
	append_string(parser->block, value);
	return true;
}

static bool parse_lines(Parser *parser, char *text, GError **error)
{
	text += text_after_mark(text) - text;
	for (unsigned number = 1; text; number++) {
		char *line = text;

		text = strchr(text, '\n');
		if (text)
			*text++ = '\0';
		if (!parse_line(parser, line, error)) {
			g_prefix_error(error, "line %u: ", number);
			return false;
		}
	}
	append_string(parser->block, "");
	if (parser->sections < 2)
		return error_set(error, ERROR_INPUT, "it has no %s",
				 parser->sections ? "pkgname" : "pkgbase");
	if (!*first_value(parser->block->str, "pkgver") || !*first_value(parser->block->str, "pkgrel"))
		return error_set(error, ERROR_INPUT, "it lacks pkgver or pkgrel");
	return true;
}

static bool index_packages(Srcinfo *srcinfo, GError **error)
{
	const char **packages = g_new(const char *, srcinfo->package_count);

	srcinfo->packages = packages;
	for (size_t i = 0; i < srcinfo->package_count; i++)
		packages[i] = next_section(i ? packages[i - 1] : srcinfo->block);
	qsort(packages, srcinfo->package_count, sizeof(*packages), strings_compare);
	for (size_t i = 1; i < srcinfo->package_count; i++)
		if (g_str_equal(packages[i - 1], packages[i]))
			return error_set(error, ERROR_INPUT, "pkgname %s comes twice", packages[i]);
	return true;
}

static bool parse(Srcinfo *srcinfo, const char *text, size_t size, GError **error)
{
	if (size > SRCINFO_SIZE_LIMIT)
		return error_set(error, ERROR_INPUT, "it is larger than %d MiB", SRCINFO_SIZE_LIMIT >> 20);
	if (memchr(text, '\0', size))
		return error_set(error, ERROR_INPUT, "it holds NUL bytes: it is not text, or is UTF-16");

	g_autofree char *copy = g_strndup(text, size);
	g_autoptr(GString) block = g_string_sized_new(size);
	Parser parser = { .block = block };

	if (!parse_lines(&parser, copy, error))
		return false;
	srcinfo->block = g_memdup2(block->str, block->len);
	srcinfo->package_count = parser.sections - 1;
	return index_packages(srcinfo, error);
}

Srcinfo *srcinfo_parse(const char *text, size_t size, GError **error)
{
	g_autoptr(Srcinfo) srcinfo = g_new0(Srcinfo, 1);
	g_autoptr(GError) cause = NULL;

	if (!parse(srcinfo, text, size, &cause)) {
		g_set_error(error, FERRY_ERROR, ERROR_INPUT, "bad .SRCINFO: %s" NEXT_STEP, cause->message);
		return NULL;
	}
	return g_steal_pointer(&srcinfo);
}

void srcinfo_free(Srcinfo *srcinfo)
{
	if (!srcinfo)
		return;
	g_free(srcinfo->block);
	g_free(srcinfo->packages);
	g_free(srcinfo);
}

const char *srcinfo_pkgbase(const Srcinfo *srcinfo)
{
	return srcinfo->block;
}

char *srcinfo_version(const Srcinfo *srcinfo)
{
	const char *epoch = first_value(srcinfo->block, "epoch");
	bool has_epoch = epoch[strspn(epoch, "0")];

	return g_strconcat(has_epoch ? epoch : "", has_epoch ? ":" : "",
			   first_value(srcinfo->block, "pkgver"), "-", first_value(srcinfo->block, "pkgrel"),
			   NULL);
}

GStrv srcinfo_pkgnames(const Srcinfo *srcinfo)
{
	GStrv names = g_new0(char *, srcinfo->package_count + 1);
	const char *section = srcinfo->block;

	for (size_t i = 0; i < srcinfo->package_count; i++) {
		section = next_section(section);
		names[i] = g_strdup(section);
	}
	return names;
}

/* False if the section does not set the key. An empty value sets it to nothing. */
static bool collect(GPtrArray *values, const char *section, const char *wanted)
{
	bool found = false;

	for (const char *key = skip_string(section); *key; key = skip_pair(key)) {
		if (!g_str_equal(key, wanted))
			continue;
		found = true;
		if (*skip_string(key))
			g_ptr_array_add(values, g_strdup(skip_string(key)));
	}
	return found;
}

GStrv srcinfo_values(const Srcinfo *srcinfo, const char *pkgname, const char *key, const char *arch)
{
	g_autofree char *arch_key = arch ? g_strconcat(key, "_", arch, NULL) : NULL;
	const char *keys[] = { key, arch_key, NULL };
	const char **package = NULL;
	GPtrArray *values = g_ptr_array_new();

	if (pkgname)
		package = bsearch(&pkgname, srcinfo->packages, srcinfo->package_count, sizeof(*package),
				  strings_compare);
	for (const char **each = keys; *each; each++)
		if (!package || !collect(values, *package, *each))
			collect(values, srcinfo->block, *each);
	g_ptr_array_add(values, NULL);
	return (GStrv)g_ptr_array_free(values, false);
}

bool srcinfo_excludes(const Srcinfo *srcinfo, const char *pkgname, const char *arch)
{
	g_auto(GStrv) own = srcinfo_values(srcinfo, pkgname, "arch", NULL);

	return *own && !g_str_equal(*own, "any") && !g_strv_contains((const char *const *)own, arch);
}

#define AREA "describe"

char *srcinfo_cache_find(const char *key)
{
	g_autofree char *path = paths_cache(AREA, key, NULL);
	g_autoptr(json_t) answer = document_load(path, 4 * SRCINFO_SIZE_LIMIT, NULL);

	return g_strdup(document_string(answer, "lasting"));
}

/* describe.sh adds this line. */
bool srcinfo_is_volatile(const char *text)
{
	return g_str_has_suffix(text, "\n# volatile\n");
}

bool srcinfo_cache_add(const char *key, const char *text, GError **error)
{
	g_autofree char *folder = paths_cache(AREA, NULL);
	g_autofree char *path = paths_cache(AREA, key, NULL);
	/* As JSON, so that a file cut short by a power failure is not taken for an answer. */
	g_autoptr(json_t) answer = json_pack("{ss}", "lasting", text);
	g_autofree char *json = document_format(answer);

	return srcinfo_is_volatile(text) ||
	       (folder_make(folder, error) && file_write(path, json, -1, 0600, error));
}
