#include "model/permit.h"

static void test_sources(void)
{
	static const char recipe[] =
		"url='https://code.example'\n"
		"source=(\"https://$pkgname.pages.example/a\" http://me:word@files.example:8080/b\n"
		"  git+https://{one,two}.example/c \"ftp://\"${_mirror}\".ftp.example/d\")\n";
	static const struct {
		const char *url;
		bool is_allowed;
	} cases[] = {
		{ "https://code.example/project/v1.tar.gz", true },
		{ "git://code.example/project", true },
		{ "https://demo.pages.example/a", true },
		{ "http://me:word@files.example:8080/b", true },
		{ "https://two.example/c", true },
		{ "ftp://de.ftp.example/d", true },
		{ "http://files.example:22/", false },
		{ "https://code.example.invalid/", false },
		{ "https://code.example@other.invalid/", false },
		{ "https://other.invalid\\@code.example/", false },
		{ "https://other.invalid#@code.example/", false },
		{ "https://other.invalid/https://code.example/", false },
		{ "file://code.example/etc/passwd", false },
		{ "ssh://code.example/project", false },
	};
	g_autoptr(json_t) permit = json_object();

	permit_add_servers(permit, recipe);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (permit_check_source(permit, cases[i].url, NULL) != cases[i].is_allowed)
			g_test_fail_printf("%s", cases[i].url);
}

static void test_format_1(void)
{
	g_autoptr(json_t) permit = document_load("tests/fixtures/formats/permit-1.json", 4096, NULL);
	g_autoptr(Profile) profile = permit_profile(permit, "riscv64", NULL);

	g_assert_cmpstr(profile->name, ==, "mine");
	g_assert_null(permit_profile(permit, "x86_64", NULL));
	g_assert_true(permit_check_source(permit, "https://demo.sourceforge.example/a", NULL));
	g_assert_true(permit_has_mirror_of(permit, "https://archive.example/all/a-1..2-1-any.pkg.tar.zst"));
	g_assert_true(permit_has_mirror_of(permit, "file:///srv/core/core.db"));
	for (const char *const *url =
		     STRINGS("https://archive.example/allowed", "file:///srv/core/../secret",
			     "file:///srv/core/a/%2e%2e/%2E./secret", "file:///srv/core/..%2fsecret");
	     *url; url++)
		g_assert_false(permit_has_mirror_of(permit, *url));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/permit/sources", test_sources);
	g_test_add_func("/permit/format-1", test_format_1);
	return g_test_run();
}
