#include "recipe/srcinfo.h"

#include <string.h>

static const char SPLIT[] = "# a comment\n"
			    "pkgbase = tools\n"
			    "\tpkgver = 1.2\n\tpkgrel = 3\n\tepoch = 2\n"
			    "\tdepends = libc>=2\n\tdepends = zlib\n\tdepends_riscv64 = libatomic\n"
			    "\tsource = a.tar::https://example.org/a?b=c\n"
			    "\n"
			    "pkgname = zeta\n"
			    "\n"
			    "pkgname = docs\n\tdepends = \n\tdepends_riscv64 =\n"
			    "\n"
			    "pkgname = alpha\n\tdepends = zeta\n";

static Srcinfo *parse(const char *text)
{
	g_autoptr(GError) error = NULL;
	Srcinfo *srcinfo = srcinfo_parse(text, strlen(text), &error);

	g_assert_no_error(error);
	return srcinfo;
}

static void assert_list(GStrv taken, const char *expected)
{
	g_auto(GStrv) values = taken;
	g_autofree char *joined = g_strjoinv(" ", values);

	g_assert_cmpstr(joined, ==, expected);
}

static void assert_split(const char *text)
{
	g_autoptr(Srcinfo) srcinfo = parse(text);
	g_autofree char *version = srcinfo_version(srcinfo);

	g_assert_cmpstr(srcinfo_pkgbase(srcinfo), ==, "tools");
	g_assert_cmpstr(version, ==, "2:1.2-3");
	assert_list(srcinfo_pkgnames(srcinfo), "zeta docs alpha");
	assert_list(srcinfo_values(srcinfo, NULL, "source", "riscv64"), "a.tar::https://example.org/a?b=c");
	assert_list(srcinfo_values(srcinfo, NULL, "depends", NULL), "libc>=2 zlib");
	assert_list(srcinfo_values(srcinfo, NULL, "depends", "x86_64"), "libc>=2 zlib");
	assert_list(srcinfo_values(srcinfo, "zeta", "depends", "riscv64"), "libc>=2 zlib libatomic");
	assert_list(srcinfo_values(srcinfo, "alpha", "depends", "riscv64"), "zeta libatomic");
	assert_list(srcinfo_values(srcinfo, "docs", "depends", "riscv64"), "");
}

static void test_overrides(void)
{
	assert_split(SPLIT);
}

static void test_as_saved_by_editors(void)
{
	g_autoptr(GString) text = g_string_new(SPLIT);

	g_string_replace(text, "\n", " \r\n", 0);
	g_string_replace(text, "\t", "    ", 0);
	g_string_prepend(text, "\xef\xbb\xbf");
	g_string_truncate(text, text->len - 2);
	assert_split(text->str);
}

static void test_epoch_zero_is_left_out(void)
{
	g_autoptr(Srcinfo) srcinfo = parse("pkgbase = a\npkgver = 1\npkgrel = 1.1\nepoch = 0\npkgname = a\n");
	g_autofree char *version = srcinfo_version(srcinfo);

	g_assert_cmpstr(version, ==, "1-1.1");
}

static void assert_refused(const char *text, size_t size, const char *cause)
{
	g_autoptr(GError) error = NULL;

	g_assert_null(srcinfo_parse(text, size, &error));
	g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
	if (!strstr(error->message, cause))
		g_error("\"%s\" lacks \"%s\"", error->message, cause);
}

static void test_refusals(void)
{
	static const char *const cases[][2] = {
		{ "", "no pkgbase" },
		{ "pkgname = a\n", "line 1: pkgbase must come first" },
		{ "pkgbase = a\npkgbase = b\n", "line 2: pkgbase must come first, and only once" },
		{ "pkgbase = a\n\nwords\n", "line 3: expected" },
		{ "pkgbase = ../a\n", "\"../a\" is not a valid pkgbase" },
		{ "pkgbase = a\npkgname = -rf\n", "not a valid pkgname" },
		{ "pkgbase = a\npkgname = b\033c\n", "\"b\\033c\" is not a valid pkgname" },
		{ "pkgbase = a\npkgver = 1/2\n", "not a valid pkgver" },
		{ "pkgbase = a\npkgrel = x\n", "not a valid pkgrel" },
		{ "pkgbase = a\npkgver = 1\npkgrel = 1\n", "no pkgname" },
		{ "pkgbase = a\npkgname = a\npkgver = 1\npkgrel = 1\n", "lacks pkgver" },
		{ "pkgbase = a\npkgver = 1\npkgrel = 1\npkgname = a\npkgname = a\n", "a comes twice" },
	};
	g_autoptr(GString) many = g_string_new("pkgbase = a\npkgver = 1\npkgrel = 1\n");

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
	assert_refused("\xff\xfep\0k\0", 6, "UTF-16");
	for (int i = 0; i <= SRCINFO_PACKAGE_LIMIT; i++)
		g_string_append_printf(many, "pkgname = p%d\n", i);
	assert_refused(many->str, many->len, "more than 2000 packages");
}

static void test_damaged_text_is_refused_or_safe(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	unsigned accepted = 0;

	for (int round = 0; round < 5000; round++) {
		g_autofree char *text = g_strdup(SPLIT);
		g_autoptr(GError) error = NULL;

		for (int i = 0; i < 2; i++)
			text[g_rand_int_range(random, 0, sizeof(SPLIT) - 1)] =
				"\n=/ \t#.x"[g_rand_int_range(random, 0, 9)];

		g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, sizeof(SPLIT) - 1, &error);
		g_assert_true(!srcinfo != !error);
		if (!srcinfo)
			continue;
		accepted++;

		g_auto(GStrv) names = srcinfo_pkgnames(srcinfo);
		for (char **name = names; *name; name++) {
			g_assert_null(strchr(*name, '/'));
			g_strfreev(srcinfo_values(srcinfo, *name, "depends", "riscv64"));
		}
	}
	g_assert_cmpuint(accepted, >, 100);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/srcinfo/overrides", test_overrides);
	g_test_add_func("/srcinfo/as-saved-by-editors", test_as_saved_by_editors);
	g_test_add_func("/srcinfo/epoch-zero", test_epoch_zero_is_left_out);
	g_test_add_func("/srcinfo/refusals", test_refusals);
	g_test_add_func("/srcinfo/damaged", test_damaged_text_is_refused_or_safe);
	return g_test_run();
}
