#include <string.h>

#include "base/child.h"
#include "diagnose/branches.h"
#include "diagnose/cmake_cache.h"
#include "diagnose/diagnose.h"
#include "diagnose/keywords.h"
#include "parser_properties.h"

#define KEY_LINE "a.c:3:9: error: 'fence' undeclared"

static Rules *rules;

static void assert_keywords(const char *pattern, const char *expected)
{
	g_autoptr(GPtrArray) words = keywords_of_pattern(pattern);

	if (words)
		g_ptr_array_add(words, NULL);
	g_autofree char *joined = words ? g_strjoinv("|", (char **)words->pdata) : NULL;
	g_assert_cmpstr(joined, ==, expected);
}

static void test_keywords_of_patterns(void)
{
	assert_keywords("\\d+ out of \\d+ hunks?", " out of ");
	assert_keywords("colours?", "colour");
	assert_keywords("(?i)a\\.b\\*c", "a.b*c");
	assert_keywords("(?:first|(?<name>second) x)y", "first|second");
	assert_keywords("(?:optional words)?(?!not this one)[a long class]plain", "plain");
	assert_keywords("long enough|no", NULL);
	assert_keywords("\\x20\\x20\\x20\\x20", NULL);
	assert_keywords("(unclosed[", NULL);
	assert_keywords("[[:space:]]failed", "failed");
	assert_keywords("(?<same>\\w)\\k<same> twice", " twice");
	assert_keywords("first{ or|second}", "firs|second}");
	assert_keywords("(?x) spaced out", NULL);
	assert_keywords("\\Qa|b\\E and more", NULL);
	assert_keywords("C:\\\\Elsewhere", "C:\\Elsewhere");
}

static void test_keywords_hide_no_match(void)
{
	property_try(property_rule_keywords,
		     STRINGS("word", "word", "WORD", " ", "|", "?", "+", "{0}", "{", "}", "(", ")",
			     "(?:", "(?si)", "(?x)", "[[:alpha:]]", "[]']", "'", "\\b", "\\Q", "\\E",
			     "\nword", "\nword}", "\nwordword"),
		     20000);
}

static void test_any_rules_are_refused_or_work(void)
{
	property_try(property_rules,
		     STRINGS("[error a]\nMatch=(?<subject>Match)\n",
			     "[mark b]\nMatch=error\nMeans=", "[start c]\n", "Match=", "Hint={subject|",
			     "Before=", "Rank=weak\n", "Lookup=yes\n", "stage\n", "}", "(", "\n"),
		     3000);
}

static void test_any_times_only_grow(void)
{
	property_try(property_log_times,
		     STRINGS("0", "7", "99999999999999999999", "-", "nan", " ", "\n", "3 40\n"), 5000);
}

static void test_conditions(void)
{
	static const struct {
		const char *condition;
		Truth on_riscv64;
	} cases[] = {
		{ "defined(__x86_64__) || defined __i386__", TRUTH_FALSE },
		{ "!defined(__aarch64__)", TRUTH_TRUE },
		{ "defined(__riscv) && __riscv_xlen == 64", TRUTH_UNKNOWN },
		{ "(__ARM_ARCH >= 7) && HAVE(NEON)", TRUTH_FALSE },
		{ "PROJECT_ARCH_X86_64", TRUTH_FALSE },
		{ "defined(_WIN32) || defined(__PPC__)", TRUTH_UNKNOWN },
		{ "USE_SH", TRUTH_UNKNOWN },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		bool names_arch = false;
		g_assert_cmpint(condition_evaluate(cases[i].condition, "riscv64", &names_arch), ==,
				cases[i].on_riscv64);
	}
}

static json_t *diagnose_in_pieces(const GString *log, size_t piece)
{
	g_autoptr(Diagnoser) diagnoser = diagnoser_new(rules);

	for (size_t at = 0; at < log->len; at += piece)
		diagnoser_feed(diagnoser, log->str + at, MIN(piece, log->len - at));
	return diagnoser_finish(diagnoser, false);
}

/* The window holds 512 KiB and scans all but the last 64 KiB, so the error is moved over both edges. */
static void test_an_error_on_an_edge_of_the_window_is_met_once(void)
{
	static const size_t edges[] = { 448 * 1024 - 512, 512 * 1024 - 512, 512 * 1024 };

	for (size_t i = 0; i < G_N_ELEMENTS(edges); i++)
		for (size_t before = 0; before < 60; before += 5) {
			g_autoptr(GString) log = g_string_new(NULL);
			int lines = 1;
			for (; log->len + 100 < edges[i] - before; lines++)
				g_string_append(log, "compiling one more file of a very large project\n");
			g_string_append_printf(log, "%*s\n", (int)(edges[i] - before - log->len - 1), "");
			g_string_append(log, "a.c:3:9: \033[1;31merror: \033[0m'fence' undeclared\n");
			g_string_append_printf(log, "%*s\nmake: *** [a.o] Error 1\n", 70000, "");

			g_autoptr(json_t) found = diagnose_in_pieces(log, g_test_rand_int_range(1, 100000));
			json_t *first = json_array_get(json_object_get(found, "errors"), 0);
			g_assert_cmpstr(document_string(found, "text"), ==, KEY_LINE);
			g_assert_cmpint(document_integer(found, "line"), ==, lines + 1);
			g_assert_cmpint(document_integer(first, "count"), ==, 1);
		}
}

static GString *jumble(const char *const *pieces, int count)
{
	GString *text = g_string_new(NULL);
	int choices = (int)g_strv_length((char **)pieces);

	while (count--)
		g_string_append(text, pieces[g_test_rand_int_range(0, choices)]);
	return text;
}

static void test_any_jumble_gives_one_valid_answer_however_it_is_cut(void)
{
	const char *const *pieces = STRINGS(
		KEY_LINE, "\n", "\n", "\r", " ", "\033[", "\033]", "[0m", "\xff", "\xe2\x80", "[12:00:01] ",
		"9.5\t", "BEGIN 1.5 ", "END 1.5 2.5 0", "make[1]: *** [x:1: y] Error 1", "FAILED: x",
		"==> Starting check()", "CMake Error at a.txt:1 ",
		"1 error generated when compiling for gfx90a.", "Entering directory '/x'");

	for (int round = 0; round < 150; round++) {
		g_autoptr(GString) log = jumble(pieces, round);
		g_autoptr(json_t) whole = diagnose_in_pieces(log, log->len + 1);
		g_autoptr(json_t) cut = diagnose_in_pieces(log, 7);
		g_autofree char *text = json_dumps(whole, 0);
		g_assert_true(json_equal(whole, cut));
		g_assert_true(g_utf8_validate(text, -1, NULL));
		g_assert_true(g_str_equal(document_text(whole, "status"), "ok") !=
			      !!document_string(whole, "cause"));
	}
}

static void test_any_jumble_of_source_or_cache_is_read(void)
{
	const char *const *source_pieces =
		STRINGS("\n", "\n#if ", "\n#else", "\n#elif ", "\n#endif", "__x86_64__", "(", ")", "!", "&&",
			"/*", "*/", "\"", "\\", " void f();", "\r");
	const char *const *cache_pieces = STRINGS("\n", " ", " ", "USE_A", "A_PROGRAM", ":BOOL=", "ON", "*",
						  "-NOTFOUND", "\xff", "'", "\"", "GPU_TARGETS", "gfx9");

	for (int round = 0; round < 200; round++) {
		g_autoptr(GString) source = jumble(source_pieces, round);
		g_autoptr(json_t) chains = json_array();
		branches_find_definitions(source->str, "f", "riscv64", chains);
		document_each(chain, chains)
			g_assert_cmpint(document_integer(chain, "first_line"), <,
					document_integer(chain, "last_line"));

		g_autoptr(GString) text = jumble(cache_pieces, round);
		g_autoptr(CMakeCache) cache = cmake_cache_parse(text->str);
		g_autoptr(json_t) changes = json_array();
		cmake_cache_compare(cache, cache, "cmake", changes);
		g_assert_cmpuint(json_array_size(changes), ==, 0);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	rules = rules_load(STRINGS("rules"), NULL);
	g_assert_nonnull(rules);
	g_test_add_func("/diagnose/keywords", test_keywords_of_patterns);
	g_test_add_func("/diagnose/keywords-hide-no-match", test_keywords_hide_no_match);
	g_test_add_func("/diagnose/any-rules", test_any_rules_are_refused_or_work);
	g_test_add_func("/diagnose/any-times", test_any_times_only_grow);
	g_test_add_func("/diagnose/conditions", test_conditions);
	g_test_add_func("/diagnose/window-edges", test_an_error_on_an_edge_of_the_window_is_met_once);
	g_test_add_func("/diagnose/jumbled-logs", test_any_jumble_gives_one_valid_answer_however_it_is_cut);
	g_test_add_func("/diagnose/jumbled-files", test_any_jumble_of_source_or_cache_is_read);
	int status = g_test_run();
	rules_free(rules);
	return status;
}
