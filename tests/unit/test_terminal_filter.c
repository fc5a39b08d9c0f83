#include "cli/view/terminal_filter.h"

#include <string.h>

#include "base/child.h"
#include "base_properties.h"

static void test_examples(void)
{
	static const char *const cases[][2] = {
		{ "a\tb \xc3\xa9\xf0\x9f\x9a\xa2\n", "a\tb \xc3\xa9\xf0\x9f\x9a\xa2\n" },
		{ "\033[1;31mred\033[m\033[K", "\033[1;31mred\033[m" },
		{ "a\033[2J\033[?1049h\033[>4;2m\033c\033(Bb", "ab" },
		{ "a\033]52;c;Zm9v\ab\033]0;title\033\\c\033Pq\033\\d", "abcd" },
		{ "a\033]never ended\nb", "a\nb" },
		{ "1%\r2%\r\n\r\r\n", "1%\n2%\n\n" },
		{ "a\b\a\x7f\xc2\x9bz", "az" },
		{ "\x9b \xc3 \xed\xa0\x80", "\xef\xbf\xbd \xef\xbf\xbd \xef\xbf\xbd" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) safe = g_string_new(NULL);
		terminal_filter_feed(&(TerminalFilter){ .colours = true }, cases[i][0], strlen(cases[i][0]),
				     safe);
		g_assert_cmpstr(safe->str, ==, cases[i][1]);
	}
}

static void test_property(void)
{
	property_try(property_terminal_filter,
		     STRINGS("\033", "\033[", "\033]", "1;", "m", "\\", "\a", "\r", "\n", "\xc2", "\x9b",
			     "\xe2\x82", "a"),
		     5000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/terminal-filter/examples", test_examples);
	g_test_add_func("/terminal-filter/property", test_property);
	return g_test_run();
}
