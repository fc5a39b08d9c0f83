#include "base/settings.h"

#include <string.h>

#include "base/child.h"
#include "base_properties.h"

static const SettingsGroup schema[] = { { "main", "Format Name" }, { "host *", "Path" }, { NULL } };

static void test_as_people_save_them(void)
{
	const char *const *texts = STRINGS("[main]\nName=a b#c\\n\n", "[main]\nName=a b#c\\n",
					   "\xef\xbb\xbf[main]\r\nName=a b#c\\n\r\n",
					   "[main]\nName\xc2\xa0= \"a b#c\\n\"\n", "[main]\rName=a b#c\\n\r",
					   "# caf\xe9\n\n  [ main ]  # note\n\tName \t=  a b#c\\n  # note\n");

	for (; *texts; texts++) {
		g_autoptr(GKeyFile) file = settings_load(home_file("conf", *texts), schema, 1, NULL);
		g_assert_nonnull(file);
		g_autofree char *name = g_key_file_get_string(file, "main", "Name", NULL);
		g_assert_cmpstr(name, ==, "a b#c\\n");
	}
}

static void test_refusals(void)
{
	static const char *const cases[][2] = {
		{ "[main]\nNmae=a", "conf:2: unknown key 'Nmae'" },
		{ "[main]\r\nName=a\r\n[main]\r\nName=b", "conf:4: Name is set twice" },
		{ "Name=a", "conf:1: Name stands before any section" },
		{ "\n[other]", "conf:2: unknown section [other]" },
		{ "[host a\001b]\nPath=a", "conf:1: unknown section" },
		{ "[host a\v]\nPath=a", "conf:1: unknown section" },
		{ "[main]\nName", "conf:2: 'Name' is not a setting" },
		{ "[main]\nFormat=2", "conf:2: format 2 is not one" },
		{ "[main]\nName=caf\xe9", "conf:2: this is not UTF-8" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_assert_null(settings_load(home_file("conf", cases[i][0]), schema, 1, &error));
		g_assert_error(error, FERRY_ERROR, ERROR_INPUT);
		g_assert_nonnull(strstr(error->message, cases[i][1]));
	}
}

static void test_reject_finds_the_line(void)
{
	const char *path = home_file("conf", "[host a]\nPath=1\n[host b]\nPath=2\n");
	g_autoptr(GError) error = NULL;

	g_assert_false(settings_reject(path, "host b", "Path", "a path", &error));
	g_assert_true(
		g_str_has_suffix(error->message, "conf:4: bad value in 'Path=2'\nPath must be a path."));
}

static void test_quantities(void)
{
	gint64 value;

	g_assert_true(settings_parse_duration("90", &value) && value == 90);
	g_assert_true(settings_parse_duration("1.5 H", &value) && value == 5400);
	g_assert_true(settings_parse_duration("30d", &value) && value == 2592000);
	g_assert_true(settings_parse_size("1.5GiB", &value) && value == 1610612736);
	g_assert_true(settings_parse_size("500m", &value) && value == 524288000);
	for (const char *const *bad = STRINGS("", "-1", "1e3", "0x10", "nan", "1,5", "1.2.3", "5x", "1\xff",
					      "99999999999999999999");
	     *bad; bad++)
		g_assert_false(settings_parse_duration(*bad, &value) || settings_parse_size(*bad, &value));
}

static void test_property(void)
{
	property_try(property_settings,
		     STRINGS("[main]\n", "[host ", "]\n", "Name", "Format", "=", "1", "\n", "\r", " ", "#",
			     "\\", "k"),
		     3000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, NULL);
	g_test_add_func("/settings/as-people-save-them", test_as_people_save_them);
	g_test_add_func("/settings/refusals", test_refusals);
	g_test_add_func("/settings/reject-finds-the-line", test_reject_finds_the_line);
	g_test_add_func("/settings/quantities", test_quantities);
	g_test_add_func("/settings/property", test_property);
	return g_test_run();
}
