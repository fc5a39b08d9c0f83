#include "recipe/sources.h"

#include <fcntl.h>
#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base_properties.h"

#define HEAD "pkgbase = a\n\tpkgver = 1\n\tpkgrel = 1\n\tarch = riscv64\n"
#define TAIL "\npkgname = a\n"

static void test_names_are_makepkgs(void)
{
	const char *const *entries =
		STRINGS("a.patch", "dir/a.patch", "https://h/a.tar.gz?raw=1#x", "b.tgz::https://h/v1",
			"ftp://h/a%20b", "git+https://h/a.git#tag=v1?signed", "git://h/a.github.io.git/",
			"b::git+file:///a#branch=x/y", "git+https://h/a?signed#commit=1",
			"hg+https://h/a#revision=1", "svn+ssh://h/a/trunk", "bzr+lp:a",
			"fossil+https://h/a#tag=1", "file://a.zip", "rsync://h/a", "a::b", "help:me");
	const char *script = "source /usr/share/makepkg/util/source.sh; get_protocol \"$0\"; get_filename "
			     "\"$0\"; get_url \"$0\"";

	for (; *entries; entries++) {
		g_autoptr(Source) source = source_parse(*entries, NULL);
		g_autofree char *expected = NULL;
		g_assert_true(
			child_check(&(Child){ STRINGS("bash", "-c", script, *entries) }, &expected, NULL));
		g_autofree char *found =
			g_strdup_printf("%s\n%s\n%s\n", source->protocol, source->name, source->url);
		g_assert_cmpstr(found, ==, expected);
	}
	for (entries = STRINGS("../a::https://h/a", "https://h/", "git+https://h/..", "::https://h/a");
	     *entries; entries++)
		g_assert_null(source_parse(*entries, NULL));
}

static void check_against_coreutils(const char *path)
{
	g_auto(Fd) fd = open(path, O_RDONLY);
	g_auto(Checksums) found = { 0 };

	g_assert_true(checksums_compute(fd, &(Checksums){ { "", "", "", "", "", "", "", "" } }, &found));
	for (int kind = 0; kind < CHECKSUM_KINDS; kind++) {
		g_autofree char *program =
			g_strndup(checksum_array_name(kind), strlen(checksum_array_name(kind)) - 1);
		g_autofree char *expected = NULL;
		g_assert_true(child_check(&(Child){ STRINGS(program, path) }, &expected, NULL));
		*strchr(expected, ' ') = '\0';
		g_assert_cmpstr(found.values[kind], ==, expected);
	}
}

static void test_checksums_are_coreutils(void)
{
	g_autofree char *long_text = g_strnfill(600001, '\xe9');

	check_against_coreutils(home_file("empty", ""));
	check_against_coreutils(home_file("long", long_text));
}

static GPtrArray *list(const char *text, bool checksums)
{
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), NULL);

	g_assert_nonnull(srcinfo);
	return sources_list(srcinfo, "riscv64", checksums, NULL);
}

static void test_arrays(void)
{
	g_autoptr(GPtrArray) sources = list(
		HEAD "\tsource = a\n\tsource = a.sig\n\tmd5sums = AB\n\tmd5sums = SKIP\n\tsource_x86_64 = x\n"
		     "\tsource_riscv64 = r\n\tsource_riscv64 = a\n\tb2sums_riscv64 = cd\n\tb2sums_riscv64 = "
		     "ef\n" TAIL,
		true);
	Source **items = (Source **)sources->pdata;

	g_assert_cmpuint(sources->len, ==, 3);
	g_assert_cmpstr(items[0]->sums.values[CHECKSUM_MD5], ==, "ab");
	g_assert_false(source_has_checksum(items[1]));
	g_assert_cmpstr(items[2]->sums.values[CHECKSUM_B2], ==, "cd");
	g_assert_true(sources_are_signed(sources));

	g_assert_null(list(HEAD "\tsource = a\n" TAIL, true));
	g_assert_null(list(HEAD "\tsource = a\n\tsource = b\n\tmd5sums = ab\n" TAIL, true));
	g_autoptr(GPtrArray) unchecked = list(HEAD "\tsource = a\n" TAIL, false);
	g_assert_false(sources_are_signed(unchecked));
}

static void test_property(void)
{
	property_try(property_sources,
		     STRINGS("git", "bzr", "+", "://", "::", "lp:", "/", "..", "#", "?", ".git", "a"), 10000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/sources/names-are-makepkgs", test_names_are_makepkgs);
	g_test_add_func("/sources/checksums-are-coreutils", test_checksums_are_coreutils);
	g_test_add_func("/sources/arrays", test_arrays);
	g_test_add_func("/sources/property", test_property);
	return g_test_run();
}
