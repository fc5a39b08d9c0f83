#include <alpm.h>
#include <string.h>

#include "root/stage0/index.h"
#include "root/stage0/rules.h"

#define SHA256 "SHA256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\n"

static const char list[] = "Package: g++\nVersion: 4:14.2.0-1\nArchitecture: riscv64\nSize: 1344\n"
			   "pre-depends: dpkg (>= 1.15)\nDepends: perl:any,\n mawk|awk (>> 1)\n"
			   "Provides: c++-compiler, cc (= 1)\nDescription: a compiler\n More.\n" SHA256 "\n\n"
			   "Package: g++\nVersion: 5\nArchitecture: all\n" SHA256 "\n"
			   "Package: unhashed\nVersion: 1\n\n"
			   "Package: tcc\nProvides: cc\n" SHA256;

static DebianIndex *index_of(const char *text, size_t size)
{
	g_autoptr(GBytes) bytes = g_bytes_new(text, size);
	DebianIndex *index = debian_index_new();

	debian_index_add(index, bytes);
	return index;
}

static void assert_words(GStrv words, const char *expected)
{
	g_autofree char *joined = words ? g_strjoinv(" ", words) : NULL;

	g_assert_cmpstr(joined, ==, expected);
}

static void test_index(void)
{
	g_autoptr(DebianIndex) index = index_of(list, strlen(list));
	const DebianPackage *package = debian_index_find(index, "g++", "4:14.2.0-1");

	assert_words(package->needs, "dpkg perl mawk awk");
	assert_words(package->provides, "c++-compiler cc");
	g_assert_cmpstr(package->summary, ==, "a compiler");
	g_assert_cmpint(package->size, ==, 1344);
	g_assert_false(package->is_portable);
	g_assert_true(debian_index_find(index, "g++", NULL)->is_portable);
	g_assert_null(debian_index_find(index, "g++", "6"));
	g_assert_null(debian_index_find(index, "unhashed", NULL));
	g_assert_true(debian_index_sole_provider(index, "c++-compiler") == package);
	g_assert_null(debian_index_sole_provider(index, "cc"));
}

static void test_versions(void)
{
	static const char *const pairs[][2] = {
		{ "3.31.6-2", "3.31.6-2" },	      { "4:14.2.0-1", "14.2.0-1" },
		{ "2.41-12+deb13u5", "2.41-12.135" }, { "7.0.0-1+b1", "7.0.0-1" },
		{ "5.23.2+b3", "5.23.2-1" },	      { "6.2.4+ds-1", "6.2.4-1" },
		{ "2:3.8.2+dfsg1-1.1", "3.8.2-1.1" }, { "1:1.3.dfsg+really1.3.1-1", "1.3.1-1" },
		{ "2.0~rc1-3", "2.0rc1-3" },	      { "3.1-20250104-1", "3.1_20250104-1" },
		{ "1.0+dsl-1", "1.0+dsl-1" },	      { "", "0-1" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		g_autofree char *version = debian_version_for_pacman(pairs[i][0]);
		g_assert_cmpstr(version, ==, pairs[i][1]);
	}
	g_autofree char *candidate = debian_version_for_pacman("2.0~rc1-3");
	g_assert_cmpint(alpm_pkg_vercmp(candidate, "2.0"), <, 0);
}

static void assert_translation(const Stage0Rules *rules, const char *name, const char *expected)
{
	g_autoptr(GPtrArray) guesses = stage0_rules_guesses(rules, name, false);

	assert_words((GStrv)stage0_rules_line(rules, name)
			     ?: guesses->len ? guesses->pdata[0]
					     : NULL,
		     expected);
}

static void test_names(void)
{
	static const char *const lines[] = { "small a1 b1", "large @small c1", "perl-* lib*-perl",
					     "lib*.so lib*-dev", "libz.so zlib1g-dev" };
	g_autoptr(Stage0Rules) rules = stage0_rules_new();

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		g_assert_true(stage0_rules_add_name(rules, lines[i], NULL));
	assert_translation(rules, "large", "a1 b1 c1");
	assert_translation(rules, "perl-uri", "liburi-perl");
	assert_translation(rules, "libdrm.so", "libdrm-dev");
	assert_translation(rules, "libz.so", "zlib1g-dev");
	assert_translation(rules, "perl-", NULL);
	g_autoptr(GPtrArray) names = stage0_rules_arch_names(rules, "liburi-perl");
	g_assert_cmpuint(names->len, ==, 1);
	g_assert_cmpstr(names->pdata[0], ==, "perl-uri");
	g_assert_false(stage0_rules_add_name(rules, "x @later", NULL));
	g_assert_false(stage0_rules_add_name(rules, "x --purge", NULL));
}

static void test_fixups(void)
{
	static const char *const bad[] = { "a link usr/bin/x",
					   "a link /usr/bin/x y",
					   "a move bin ../bin",
					   "a folder tmp 999",
					   "a file x 644 absent",
					   "a chmod x 644",
					   "a" };
	g_autoptr(Stage0Rules) rules = stage0_rules_new();

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		g_assert_false(stage0_rules_add_fixup(rules, bad[i], NULL, NULL));
	g_assert_true(stage0_rules_add_fixup(rules, "lib* folder tmp 1777", NULL, NULL));
	g_assert_true(stage0_rules_add_fixup(rules, "bash link usr/bin/sh bash", NULL, NULL));
	g_autoptr(GPtrArray) fixups = stage0_rules_fixups(rules, "libc6", true);
	g_assert_cmpuint(fixups->len, ==, 1);
	g_assert_cmpuint(((Fixup *)fixups->pdata[0])->mode, ==, 01777);
}

/* Whatever a list holds, what goes into a pacman database is legal there. */
static void test_damaged_lists(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	static const char alphabet[] = "\n :,|(-~+/\xff\0a1";
	int found = 0;

	for (int round = 0; round < 1000; round++) {
		g_autofree char *text = g_strdup(list);
		for (int i = 0; i < 8; i++)
			text[g_rand_int_range(random, 0, sizeof(list))] =
				alphabet[g_rand_int_range(random, 0, sizeof(alphabet))];
		g_autoptr(DebianIndex) index = index_of(text, g_rand_int_range(random, 0, sizeof(list)));
		const DebianPackage *package = debian_index_find(index, "g++", NULL);
		if (!package)
			continue;
		g_autofree char *version = debian_version_for_pacman(package->version);
		g_assert_true(g_regex_match_simple("^[A-Za-z0-9._+]+-[0-9]+(\\.[0-9]+)?$", version, 0, 0));
		g_assert_null(strchr(package->summary, '\n'));
		found++;
	}
	g_assert_cmpint(found, >, 20);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/stage0/index", test_index);
	g_test_add_func("/stage0/versions", test_versions);
	g_test_add_func("/stage0/names", test_names);
	g_test_add_func("/stage0/fixups", test_fixups);
	g_test_add_func("/stage0/damaged-lists", test_damaged_lists);
	return g_test_run();
}
