#include "model/profile.h"

#include <string.h>

#include "base/child.h"
#include "base_properties.h"

static void write_parent(void)
{
	home_file("parent/profile.conf", "[profile]\nArch=riscv64\nNetwork=on\nKeyring=a.gpg\n");
	home_file("parent/makepkg.conf", "");
	home_file("parent/mirrorlist", "\xef\xbb\xbfServer = http://one.invalid/$repo/$arch # near\r\n");
	home_file("parent/pacman.conf",
		  "\xef\xbb\xbf[options]\r\nArchitecture = auto\r\nSigLevel = Required\r\n"
		  "[core]\r\nInclude = mirrorlist\r\n"
		  "[extra]\r\nSigLevel = DatabaseNever\r\nServer = http://two.invalid\r\n");
}

static bool has_level(const json_t *repository, const char *level)
{
	g_auto(GStrv) levels = document_strings(json_object_get(repository, "siglevel"));

	return g_strv_contains((const char *const *)levels, level);
}

static void test_extends(void)
{
	write_parent();
	home_file("child/profile.conf", "[profile]\nExtends=../parent\nArch=loong64\nKeyring=\n");
	g_autoptr(Profile) profile = profile_load(home_path("child"), NULL);

	g_assert_nonnull(profile);
	g_assert_cmpstr(profile->name, ==, "child");
	g_assert_cmpstr(profile->machine->name, ==, "loongarch64");
	g_assert_cmpstr(profile_get(profile, "profile", "Network"), ==, "on");
	g_assert_null(profile_get(profile, "profile", "Keyring"));

	const json_t *core = json_array_get(json_object_get(profile->document, "repositories"), 0);
	const json_t *extra = json_array_get(json_object_get(profile->document, "repositories"), 1);
	g_auto(GStrv) servers = document_strings(json_object_get(core, "servers"));
	g_assert_cmpstrv(servers, STRINGS("http://one.invalid/core/loong64"));
	g_assert_true(has_level(core, "PackageRequired") && has_level(core, "DatabaseRequired"));
	g_assert_true(has_level(extra, "PackageRequired") && has_level(extra, "DatabaseNever"));
}

static void test_refusals(void)
{
	static const char *const cases[][2] = {
		{ "[profile]\nExtends=../child", "profile.conf:2: bad value" },
		{ "[profile]\nExtends=nowhere", "unknown profile 'nowhere'" },
		{ "[profile]\nExtends=../parent\nNetwork=maybe", "profile.conf:3: bad value" },
		{ "[profile]\nExtends=../parent\nArch=vax", "unknown machine 'vax'" },
		{ "[profile]\nNetwork=on", "names no architecture" },
		{ "[profile]\nArch=riscv64", "has no makepkg.conf" },
	};

	write_parent();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		home_file("child/profile.conf", cases[i][0]);
		g_assert_null(profile_load(home_path("child"), &error));
		g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
		g_assert_nonnull(strstr(error->message, cases[i][1]));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/profile/extends", test_extends);
	g_test_add_func("/profile/refusals", test_refusals);
	return g_test_run();
}
