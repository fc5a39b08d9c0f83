#include <string.h>

#include "report/site.h"

static const char *line_at(const json_t *parts, int64_t number)
{
	document_each(part, parts) {
		int64_t index = number - document_integer(part, "first");
		const json_t *line = index < 0 ? NULL : json_array_get(json_object_get(part, "lines"), index);
		if (line)
			return json_string_value(line);
	}
	return NULL;
}

static void test_lines_keep_their_numbers(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);

	for (int round = 0; round < 20; round++) {
		int total = g_rand_int_range(dice, 1, 12000), key = g_rand_int_range(dice, 1, total + 1);
		int shown = 0;
		g_autoptr(GString) log = g_string_new(NULL);
		for (int number = 1; number <= total; number++)
			g_string_append_printf(log, "%d\n", number);
		g_autoptr(json_t) parts = excerpt_parts(log->str, log->len - round % 2, key);
		for (int number = 1; number <= total + 1; number++) {
			const char *line = line_at(parts, number);
			shown += line != NULL;
			if (line || number == 1 || number == key || number == total)
				g_assert_cmpint(g_ascii_strtoll(line, NULL, 10), ==, number);
		}
		g_assert_cmpint(shown, <=, EXCERPT_HEAD + 2 * EXCERPT_AROUND_KEY + 1 + EXCERPT_TAIL);
	}
}

static void test_long_line_is_cut_between_characters(void)
{
	g_autofree char *start = g_strnfill(EXCERPT_LINE_BYTES - 1, 'x');
	g_autofree char *log = g_strconcat(start, "€y", NULL);
	g_autoptr(json_t) other = excerpt_parts(log, strlen(log), G_MININT64);
	g_autoptr(json_t) key = excerpt_parts(log, strlen(log), 1);

	g_assert_cmpstr(line_at(other, 1) + strlen(start), ==, " [4 more bytes]");
	g_assert_cmpstr(line_at(key, 1), ==, log);
}

static void test_empty_log(void)
{
	g_autoptr(json_t) parts = excerpt_parts("", 0, 5);

	g_assert_cmpuint(json_array_size(parts), ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/excerpt/numbers", test_lines_keep_their_numbers);
	g_test_add_func("/excerpt/long-line", test_long_line_is_cut_between_characters);
	g_test_add_func("/excerpt/empty", test_empty_log);
	return g_test_run();
}
