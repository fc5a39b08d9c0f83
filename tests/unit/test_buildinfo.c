#include <string.h>

#include "recipe/buildinfo.h"

#define HEAD "format = 2\npkgname = a\npkgver = 1-1\npkgarch = any\nbuilddate = 1700000000\n"

static void test_a_package_name_may_hold_dashes_and_a_version_an_epoch(void)
{
	g_autoptr(json_t) info =
		buildinfo_parse("\xef\xbb\xbf" HEAD "installed = lib-x-1:2.0+r1-3.1-riscv64 \r\n", NULL);
	g_autoptr(json_t) expected =
		json_pack("[{ss ss ss}]", "name", "lib-x", "version", "1:2.0+r1-3.1", "arch", "riscv64");

	g_assert_true(json_equal(json_object_get(info, "installed"), expected));
}

static void test_damage_is_refused_with_its_reason(void)
{
	static const char *const cases[][2] = {
		{ HEAD, "no 'installed'" },
		{ HEAD "installed = ../a-1-1-any\n", "line 6" },
		{ HEAD "installed = a-1-1-any\nformat = 3\n", "Upgrade" },
		{ HEAD "installed = a-1-1-any\nbuilddate = soon\n", "builddate" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_assert_null(buildinfo_parse(cases[i][0], &error));
		g_assert_nonnull(strstr(error->message, cases[i][1]));
	}
}

static void test_any_changed_byte_gives_a_result_or_an_error(void)
{
	for (int round = 0; round < 500; round++) {
		char text[] = HEAD "installed = a-1-1-any\n";
		g_autoptr(GError) error = NULL;
		text[g_test_rand_int_range(0, sizeof(text) - 1)] = (char)g_test_rand_int_range(0, 256);
		g_autoptr(json_t) info = buildinfo_parse(text, &error);
		g_assert_true(info ? json_array_size(json_object_get(info, "installed")) == 1
				   : error != NULL);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/buildinfo/names", test_a_package_name_may_hold_dashes_and_a_version_an_epoch);
	g_test_add_func("/buildinfo/damage", test_damage_is_refused_with_its_reason);
	g_test_add_func("/buildinfo/changed-bytes", test_any_changed_byte_gives_a_result_or_an_error);
	return g_test_run();
}
