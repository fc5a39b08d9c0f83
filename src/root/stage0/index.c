/* A list has 70,000 stanzas and a root needs 200, so a stanza is parsed only when it is asked for. */
#include "root/stage0/index.h"

#include <string.h>

#include "base/child.h"
#include "base/digest.h"

typedef struct Stanza {
	const char *text;
	size_t size;
	DebianPackage *package;
	struct Stanza *earlier; /* of the same name */
} Stanza;

struct DebianIndex {
	GPtrArray *lists;
	GPtrArray *stanzas;
	GHashTable *by_name;
	GHashTable *by_source, *by_provision; /* arrays of Stanzas; made when they are first needed */
	GPtrArray *names;		      /* sorted, and made likewise */
};

static void package_free(DebianPackage *package)
{
	g_free(package->name);
	g_free(package->version);
	g_free(package->summary);
	g_free(package->homepage);
	g_free(package->sha256);
	g_strfreev(package->needs);
	g_strfreev(package->provides);
	g_free(package->provides_text);
	g_free(package->multi_arch);
	g_free(package->source);
	g_strfreev(package->conflicts);
	g_free(package);
}

static void stanza_free(void *data)
{
	Stanza *stanza = data;

	g_clear_pointer(&stanza->package, package_free);
	g_free(stanza);
}

DebianIndex *debian_index_new(void)
{
	DebianIndex *index = g_new0(DebianIndex, 1);

	index->lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	index->stanzas = g_ptr_array_new_with_free_func(stanza_free);
	index->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return index;
}

void debian_index_free(DebianIndex *index)
{
	g_hash_table_unref(index->by_name);
	g_clear_pointer(&index->by_source, g_hash_table_unref);
	g_clear_pointer(&index->by_provision, g_hash_table_unref);
	g_clear_pointer(&index->names, g_ptr_array_unref);
	g_ptr_array_unref(index->stanzas);
	g_ptr_array_unref(index->lists);
	g_free(index);
}

static const char *next_line(const char *line, const char *end)
{
	const char *feed = memchr(line, '\n', end - line);

	return feed ? feed + 1 : end;
}

/* A field with its continuation lines, or "". */
static char *read_field(const Stanza *stanza, const char *name)
{
	const char *end = stanza->text + stanza->size;
	size_t length = strlen(name);

	for (const char *line = stanza->text; line < end; line = next_line(line, end)) {
		if ((size_t)(end - line) <= length || line[length] != ':' ||
		    g_ascii_strncasecmp(line, name, length) != 0)
			continue;
		const char *value = line + length + 1;
		do
			line = next_line(line, end);
		while (line < end && (*line == ' ' || *line == '\t'));
		return g_strstrip(g_strndup(value, line - value));
	}
	return g_strdup("");
}

static char *read_folded(const Stanza *stanza, const char *name)
{
	return g_strdelimit(read_field(stanza, name), "\r\n", ' ');
}

static char *read_first_line(const Stanza *stanza, const char *name)
{
	char *value = read_field(stanza, name);

	value[strcspn(value, "\r\n")] = '\0';
	return value;
}

void debian_index_add(DebianIndex *index, GBytes *list)
{
	size_t size;
	const char *text = g_bytes_get_data(list, &size);
	const char *line = text;

	g_ptr_array_add(index->lists, g_bytes_ref(list));
	g_clear_pointer(&index->by_source, g_hash_table_unref);
	g_clear_pointer(&index->by_provision, g_hash_table_unref);
	g_clear_pointer(&index->names, g_ptr_array_unref);
	while (size > 0 && line < text + size) {
		Stanza *stanza = g_new0(Stanza, 1);
		stanza->text = line;
		do
			line = next_line(line, text + size);
		while (line < text + size && *line != '\n');
		stanza->size = line - stanza->text;

		char *name = read_first_line(stanza, "Package");
		stanza->earlier = g_hash_table_lookup(index->by_name, name);
		g_hash_table_insert(index->by_name, name, stanza);
		g_ptr_array_add(index->stanzas, stanza);
	}
}

bool debian_name_is_valid(const char *name)
{
	return g_ascii_isalnum(name[0]) && !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "+-.")];
}

GStrv debian_relation_names(const char *field)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	g_auto(GStrv) relations = g_strsplit_set(field, ",|", -1);

	for (char **relation = relations; *relation; relation++) {
		char *name = g_strchug(*relation);
		name[strcspn(name, " \t(:")] = '\0';
		if (debian_name_is_valid(name))
			g_strv_builder_add(names, name);
	}
	return g_strv_builder_end(names);
}

static char *read_source(const Stanza *stanza)
{
	g_autofree char *source = read_first_line(stanza, "Source");

	return *source ? g_strndup(source, strcspn(source, " ")) : read_first_line(stanza, "Package");
}

static DebianPackage *parse_package(const Stanza *stanza)
{
	DebianPackage *package = g_new0(DebianPackage, 1);
	g_autofree char *size = read_first_line(stanza, "Size");
	g_autofree char *architecture = read_first_line(stanza, "Architecture");
	g_autofree char *early = read_folded(stanza, "Pre-Depends");
	g_autofree char *late = read_folded(stanza, "Depends");
	g_autofree char *conflicts = read_folded(stanza, "Conflicts");
	g_autofree char *section = read_first_line(stanza, "Section");
	g_autofree char *needs = g_strconcat(early, ",", late, NULL);

	package->name = read_first_line(stanza, "Package");
	package->version = read_first_line(stanza, "Version");
	package->summary = read_first_line(stanza, "Description");
	package->homepage = read_first_line(stanza, "Homepage");
	package->sha256 = read_first_line(stanza, "SHA256");
	package->multi_arch = read_first_line(stanza, "Multi-Arch");
	g_ascii_string_to_signed(size, 10, 0, INT64_C(1) << 40, &package->size, NULL);
	package->is_portable = g_str_equal(architecture, "all");
	package->source = read_source(stanza);
	package->conflicts = debian_relation_names(conflicts);
	package->is_library = g_str_has_suffix(section, "libs");
	package->needs = debian_relation_names(needs);
	package->provides_text = read_folded(stanza, "Provides");
	package->provides = debian_relation_names(package->provides_text);
	return package;
}

static const DebianPackage *package_of(Stanza *stanza)
{
	if (!stanza->package)
		stanza->package = parse_package(stanza);
	const DebianPackage *package = stanza->package;
	return debian_name_is_valid(package->name) && digest_is_valid(package->sha256) ? package : NULL;
}

const DebianPackage *debian_index_find(DebianIndex *index, const char *name, const char *version)
{
	for (Stanza *stanza = g_hash_table_lookup(index->by_name, name); stanza; stanza = stanza->earlier) {
		const DebianPackage *package = package_of(stanza);
		if (package && (!version || g_str_equal(package->version, version)))
			return package;
	}
	return NULL;
}

static void file_under(GHashTable *table, const char *key, Stanza *stanza)
{
	if (!g_hash_table_contains(table, key))
		g_hash_table_insert(table, g_strdup(key), g_ptr_array_new());
	g_ptr_array_add(g_hash_table_lookup(table, key), stanza);
}

static void cross_reference(DebianIndex *index)
{
	if (index->by_source)
		return;
	index->by_source =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	index->by_provision =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	for (unsigned i = 0; i < index->stanzas->len; i++) {
		Stanza *stanza = index->stanzas->pdata[i];
		g_autofree char *source = read_source(stanza);
		g_autofree char *field = read_folded(stanza, "Provides");
		g_auto(GStrv) provides = *field ? debian_relation_names(field) : NULL;

		file_under(index->by_source, source, stanza);
		for (char **name = provides; name && *name; name++)
			file_under(index->by_provision, *name, stanza);
	}
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp((*(DebianPackage *const *)a)->name, (*(DebianPackage *const *)b)->name);
}

/* Each name once. */
static GPtrArray *packages_of(DebianIndex *index, const GPtrArray *stanzas)
{
	GPtrArray *packages = g_ptr_array_new();

	for (unsigned i = 0; stanzas && i < stanzas->len; i++) {
		const DebianPackage *package = package_of(stanzas->pdata[i]);
		if (package && package == debian_index_find(index, package->name, NULL) &&
		    !g_ptr_array_find(packages, package, NULL))
			g_ptr_array_add(packages, (void *)package);
	}
	g_ptr_array_sort(packages, compare_names);
	return packages;
}

const DebianPackage *debian_index_sole_provider(DebianIndex *index, const char *name)
{
	const DebianPackage *found = NULL;

	cross_reference(index);
	const GPtrArray *stanzas = g_hash_table_lookup(index->by_provision, name);
	for (unsigned i = 0; stanzas && i < stanzas->len; i++) {
		const DebianPackage *package = package_of(stanzas->pdata[i]);
		if (found && package && !g_str_equal(found->name, package->name))
			return NULL;
		found = package ?: found;
	}
	return found;
}

GPtrArray *debian_index_built_from(DebianIndex *index, const char *source)
{
	cross_reference(index);
	return packages_of(index, g_hash_table_lookup(index->by_source, source));
}

/* The position of the first name that does not sort before `prefix`. */
static unsigned find_names_from(DebianIndex *index, const char *prefix)
{
	GHashTableIter iterator;
	void *name;

	if (!index->names) {
		index->names = g_ptr_array_new();
		for (g_hash_table_iter_init(&iterator, index->by_name);
		     g_hash_table_iter_next(&iterator, &name, NULL);)
			g_ptr_array_add(index->names, name);
		g_ptr_array_sort(index->names, strings_compare);
	}
	unsigned low = 0, high = index->names->len;
	while (low < high) {
		unsigned middle = low + (high - low) / 2;
		if (strcmp(index->names->pdata[middle], prefix) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

GPtrArray *debian_index_search(DebianIndex *index, const char *prefix, const char *regex)
{
	g_autoptr(GRegex) compiled = g_regex_new(regex, G_REGEX_RAW, 0, NULL);
	g_autoptr(GPtrArray) stanzas = g_ptr_array_new();

	for (unsigned i = find_names_from(index, prefix);
	     compiled && i < index->names->len && g_str_has_prefix(index->names->pdata[i], prefix); i++)
		if (g_regex_match(compiled, index->names->pdata[i], 0, NULL))
			g_ptr_array_add(stanzas, g_hash_table_lookup(index->by_name, index->names->pdata[i]));
	return packages_of(index, stanzas);
}

/* From Debian's versions to pacman's. */

/* Replaces every match, and frees `text`. */
static char *substitute(char *text, const char *pattern, const char *replacement)
{
	g_autofree char *old = text;
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	char *result = g_regex_replace(regex, old, -1, 0, replacement, 0, NULL);

	return result ? result : g_strdup("");
}

static char *upstream_release(const char *text)
{
	char *release = substitute(g_strdup(text), "^[0-9]+:", "");

	/* "2.0+really1.9" is how Debian goes back a version. */
	release = substitute(release, "^.*really[-.+~]?", "");
	release = substitute(release, "[-.+~](dfsg|ds|repack)[.0-9]*(?![a-z])", "");
	/* pacman sorts 1.0rc1 before 1.0, as dpkg does 1.0~rc1. */
	release = substitute(release, "~(?=[A-Za-z])", "");
	return substitute(release, "[^A-Za-z0-9.+]", "_");
}

/* A pkgrel is N or N.N, so "12+deb13u5" becomes 12.135. */
static char *release_number(const char *revision)
{
	size_t length = strspn(revision, G_CSET_DIGITS);
	g_autofree char *first = length ? g_strndup(revision, length) : g_strdup("1");
	g_autofree char *rest = substitute(g_strdup(revision + length), "[^0-9]", "");

	return g_strconcat(first, *rest ? "." : "", rest, NULL);
}

char *debian_version_for_pacman(const char *version)
{
	g_autofree char *text = substitute(g_strdup(version), "\\+b[0-9]+$", "");
	char *hyphen = strrchr(text, '-');

	if (hyphen)
		*hyphen = '\0';
	g_autofree char *pkgver = upstream_release(text);
	g_autofree char *pkgrel = release_number(hyphen ? hyphen + 1 : "");
	return g_strconcat(*pkgver ? pkgver : "0", "-", pkgrel, NULL);
}
