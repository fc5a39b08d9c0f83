#include "root/stage0/names.h"

#include <string.h>

#include "base/child.h"

enum {
	PLAIN_SOURCE_LIMIT = 4, /* a source with more packages, and no headers, needs a line in the table */
	CANDIDATE_LIMIT = 5,
};

/* What follows a library's name in that of its package: libfoo3, libfoo-1.0-0t64. */
#define SONAME_NUMBER "-?[0-9][-.0-9]*(t64|v5|[a-z][0-9]?)?(t64)?"

static bool is_pacman_name(const char *name)
{
	return *name && !strchr("-.", *name) &&
	       !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "@._+-")];
}

static bool matches(const char *pattern, const char *text)
{
	return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool has_headers(const DebianPackage *package)
{
	return g_str_has_suffix(package->name, "-dev");
}

static bool names_package(GStrv relations, const DebianPackage *package)
{
	for (char **name = package->provides; *name; name++)
		if (g_strv_contains((const char *const *)relations, *name))
			return true;
	return g_strv_contains((const char *const *)relations, package->name);
}

/* A source may have flavours that exclude each other. The first one stays. */
static void add_if_compatible(GPtrArray *packages, const DebianPackage *package)
{
	for (unsigned i = 0; i < packages->len; i++) {
		const DebianPackage *other = packages->pdata[i];
		if (other == package || names_package(other->conflicts, package) ||
		    names_package(package->conflicts, other))
			return;
	}
	g_ptr_array_add(packages, (void *)package);
}

static unsigned add_matching(GPtrArray *packages, const GPtrArray *from, const char *pattern)
{
	unsigned count = 0;

	for (unsigned i = 0; i < from->len; i++) {
		const DebianPackage *package = from->pdata[i];
		if (matches(pattern, package->name) &&
		    !matches("-(docs?|dbg|tests?|examples?|prof|cil|mingw-w64|gles)(-|$)", package->name)) {
			add_if_compatible(packages, package);
			count++;
		}
	}
	return count;
}

/* "SOURCE" is a source's headers and tools, or all of a small source. "SOURCE:PREFIX" picks by name. */
static bool add_source(DebianIndex *index, const char *word, GPtrArray *packages)
{
	g_auto(GStrv) parts = g_strsplit(word, ":", 2);
	g_autoptr(GPtrArray) built = debian_index_built_from(index, *parts ?: "");
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	if (!built->len)
		return false;
	if (parts[1]) {
		g_autofree char *prefix = g_regex_escape_string(parts[1], -1);
		g_autofree char *pattern = g_strconcat("^", prefix, NULL);
		return add_matching(packages, built, pattern) > 0;
	}
	if (add_matching(packages, built, "-dev$")) {
		add_matching(packages, built, "-(bin|tools?|utils?)$");
		return true;
	}
	return add_matching(all, built, "") <= PLAIN_SOURCE_LIMIT && add_matching(packages, all, "") > 0;
}

static bool add_headers_of(DebianIndex *index, const DebianPackage *library, GPtrArray *packages)
{
	g_autoptr(GPtrArray) built = debian_index_built_from(index, library->source);
	const DebianPackage *best = NULL;

	/* Where several need the library, the others have its name and more. */
	for (unsigned i = 0; i < built->len; i++) {
		const DebianPackage *package = built->pdata[i];
		if (has_headers(package) && names_package(package->needs, library) &&
		    (!best || strlen(package->name) < strlen(best->name)))
			best = package;
	}
	if (best)
		add_if_compatible(packages, best);
	return best != NULL;
}

/* Debian's policy names a library's package after its soname. The newest one counts. */
static bool add_library(DebianIndex *index, const char *stem, GPtrArray *packages)
{
	g_autofree char *start = g_strndup(stem, strcspn(stem, "-"));
	g_autofree char *escaped = g_regex_escape_string(stem, -1);
	g_autoptr(GString) pattern = g_string_new(escaped);

	g_string_replace(pattern, "-", "-?", 0);
	g_string_append(g_string_prepend_c(pattern, '^'), SONAME_NUMBER "$");
	g_autoptr(GPtrArray) found = debian_index_search(index, start, pattern->str);
	for (unsigned i = found->len; i-- > 0;)
		if (add_headers_of(index, found->pdata[i], packages))
			return true;
	return false;
}

static bool add_member(DebianIndex *index, const char *word, GPtrArray *packages)
{
	if (g_str_has_prefix(word, STAGE0_SOURCE_MARK))
		return add_source(index, word + strlen(STAGE0_SOURCE_MARK), packages);
	if (g_str_has_prefix(word, STAGE0_LIBRARY_MARK))
		return add_library(index, word + strlen(STAGE0_LIBRARY_MARK), packages);
	const DebianPackage *package =
		debian_index_find(index, word, NULL) ?: debian_index_sole_provider(index, word);
	if (package)
		g_ptr_array_add(packages, (void *)package);
	return package || g_str_equal(word, STAGE0_FILESYSTEM);
}

/* NULL if a word has no package. */
static GPtrArray *find_members(DebianIndex *index, const char *const *words)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new();

	for (; *words; words++)
		if (!add_member(index, *words, packages))
			return NULL;
	return g_steal_pointer(&packages);
}

static GPtrArray *try_patterns(Stage0Names names, const char *name, bool are_general)
{
	g_autofree char *spelled = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
	g_autoptr(GPtrArray) guesses = stage0_rules_guesses(names.rules, spelled, are_general);
	GPtrArray *packages = NULL;

	for (unsigned i = 0; i < guesses->len && !packages; i++)
		packages = find_members(names.index, guesses->pdata[i]);
	return packages;
}

/* Arch's e2fsprogs holds what Debian's libext2fs-dev does. A name such as clang-17 can only be Debian's. */
static GPtrArray *find_namesake(DebianIndex *index, const char *name)
{
	GPtrArray *packages = find_members(index, STRINGS(name));

	if (!packages || !packages->len || matches("-[0-9]+$", name))
		return packages;
	const DebianPackage *namesake = packages->pdata[0];
	if (g_str_equal(name, namesake->source) && !namesake->is_library) {
		g_autoptr(GPtrArray) built = debian_index_built_from(index, name);
		add_matching(packages, built, "^(?!librust-|golang-).*-dev$");
	}
	for (const char *const *prefix = STRINGS("", "lib"); *prefix; prefix++) {
		g_autofree char *other = g_strconcat(*prefix, name, "-dev", NULL);
		const DebianPackage *headers = debian_index_find(index, other, NULL);
		if (headers && g_str_equal(headers->source, namesake->source))
			add_if_compatible(packages, headers);
	}
	return packages;
}

GPtrArray *stage0_names_look_up(Stage0Names names, const char *name)
{
	if (!is_pacman_name(name))
		return NULL;
	const char *const *line = stage0_rules_line(names.rules, name);

	if (line)
		return find_members(names.index, line) ?: find_members(names.index, STRINGS(name));
	return try_patterns(names, name, false) ?: find_namesake(names.index, name) ?:
						    try_patterns(names, name, true);
}

static bool holds_files_of(Stage0Names names, const char *name, const DebianPackage *package)
{
	g_autoptr(GPtrArray) meaning = stage0_names_look_up(names, name);

	/* git stands for ca-certificates too, but does not hold them. */
	if (!meaning || !meaning->len ||
	    !g_str_equal(((DebianPackage *)meaning->pdata[0])->source, package->source))
		return false;
	/* Run-time libraries and tools named for a target have paths that Arch's packages do not use. */
	return g_ptr_array_find(meaning, package, NULL) ||
	       (g_str_equal(name, package->source) && !package->is_library &&
		!strstr(package->name, "-linux-gnu"));
}

/* Arch's gcc also has the links that carry its own target's name, which Debian keeps in a package apart. */
static const DebianPackage *plain_compiler(DebianIndex *index, const DebianPackage *package)
{
	if (!g_str_equal(package->source, "gcc-defaults") || !strstr(package->name, "-linux-gnu"))
		return package;
	g_autofree char *name = g_strndup(package->name, strcspn(package->name, "-"));
	const DebianPackage *plain = debian_index_find(index, name, NULL);

	return plain && names_package(plain->needs, package) ? plain : package;
}

GStrv stage0_names_rivals(Stage0Names names, const DebianPackage *package)
{
	const char *own_name = package->name;

	package = plain_compiler(names.index, package);
	g_autoptr(GPtrArray) candidates = stage0_rules_arch_names(names.rules, package->name);
	g_autoptr(GStrvBuilder) rivals = g_strv_builder_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	g_ptr_array_add(candidates, g_strdup(package->source));
	if (g_str_has_prefix(package->source, "kf6-"))
		g_ptr_array_add(candidates, g_strdup(package->source + strlen("kf6-")));
	if (has_headers(package)) {
		char *stem = g_strndup(package->name, strlen(package->name) - strlen("-dev"));
		for (size_t end = strlen(stem); end > 0 && strchr(G_CSET_DIGITS "-.", stem[end - 1]);)
			stem[--end] = '\0';
		g_ptr_array_add(candidates, stem);
		if (g_str_has_prefix(stem, "lib"))
			g_ptr_array_add(candidates, g_strdup(stem + strlen("lib")));
	}
	for (unsigned i = 0; i < candidates->len; i++) {
		char *name = candidates->pdata[i];
		/* libalpm itself prefers the porter's package of the same name. */
		if (g_hash_table_add(seen, name) && !g_str_equal(name, own_name) &&
		    !g_str_has_suffix(name, ".so") && holds_files_of(names, name, package))
			g_strv_builder_add(rivals, name);
	}
	return g_strv_builder_end(rivals);
}

static int likelier_first(const void *a, const void *b)
{
	const DebianPackage *first = *(DebianPackage *const *)a, *second = *(DebianPackage *const *)b;

	return (has_headers(second) - has_headers(first))	       ?:
		       (int)strlen(first->name) - (int)strlen(second->name) ?:
									      strcmp(first->name, second->name);
}

/* Packages whose names have the telling part of this one, whatever stands between its words. */
static char *list_candidates(DebianIndex *index, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	g_autoptr(GRegex) affixes = g_regex_new(
		"^(python|perl|ruby|haskell|xorg|ttf|otf)-(?=.)|^lib(?=...)|(\\.so|-libs?|-headers|-devel)$",
		G_REGEX_RAW, 0, NULL);
	g_autofree char *core = g_regex_replace_literal(affixes, lower, -1, 0, "", 0, NULL);
	g_autofree char *escaped = g_regex_escape_string(g_strdelimit(core, "_.", '-'), -1);
	g_autoptr(GRegex) joints = g_regex_new("-|(?<=[a-z])(?=[0-9])", G_REGEX_RAW, 0, NULL);
	g_autofree char *loose = g_regex_replace_literal(joints, escaped, -1, 0, ".*", 0, NULL);
	g_autofree char *pattern = g_strconcat("(^|lib|py|-)", loose, NULL);
	g_autoptr(GPtrArray) likely = g_ptr_array_new();
	GString *text = g_string_new(NULL);

	g_autoptr(GPtrArray) found = debian_index_search(index, "", pattern);
	add_matching(likely, found, "^(?!librust-|golang-|node-)");
	g_ptr_array_sort(likely, likelier_first);
	for (unsigned i = 0; i < MIN(likely->len, CANDIDATE_LIMIT); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       ((DebianPackage *)likely->pdata[i])->name);
	return g_string_free(text, FALSE);
}

char *stage0_names_explain(Stage0Names names, const char *name, const char *arch)
{
	g_autoptr(GPtrArray) meaning = stage0_names_look_up(names, name);
	g_autoptr(GPtrArray) found = g_ptr_array_new();

	if (meaning || !is_pacman_name(name))
		return NULL;
	for (const char *const *word = stage0_rules_line(names.rules, name); word && *word; word++)
		if (!add_member(names.index, *word, found))
			return g_strdup_printf("%s is absent: it stands for %s, which Debian lacks for %s.",
					       name, *word, arch);
	g_autofree char *candidates = list_candidates(names.index, name);
	if (!*candidates)
		return g_strdup_printf("%s seems absent: Debian has no package of a similar name for %s.",
				       name, arch);
	return g_strdup_printf("%s is not mapped to a Debian package. Candidates: %s.", name, candidates);
}
