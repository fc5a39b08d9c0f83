#include <unistd.h>

#include "base/files.h"
#include "diagnose/diagnose.h"
#include "driver/replay/verdict.h"

#define CTEST "50% tests passed, 1 tests failed out of 2\n\nThe following tests FAILED:\n"

typedef struct {
	const char *first, *second;
} Pair;

static const Pair alike[] = {
	{ "error: cannot connect to 127.0.0.1:40123", "error: cannot connect to 127.0.0.1:5871" },
	{ "error: bind [::1]:40123 failed", "error: bind [::1]:5871 failed" },
	{ "OSError: no server at ('localhost', 40123)", "OSError: no server at ('localhost', 5871)" },
	{ "listen tcp :40123: in use", "listen tcp :5871: in use" },
	{ "fatal: port 40123 is closed (pid=71)", "fatal: port 5871 is closed (pid=4711)" },
	{ "==71==ERROR: it broke at 0x7f12", "==4711==ERROR: it broke at 0x55aa" },
	{ "server[71]: process 72 failed", "server[4711]: process 4712 failed" },
	{ "2026-01-02T09:15:02.123Z error: gone", "2026-01-03T19:05:59.9Z error: gone" },
	{ "Mon Jan  5 09:15:02 UTC 2026 error: gone", "Tue Feb 10 10:00:00 UTC 2026 error: gone" },
	{ "gave up after 1m3.5s, object 0x7ffd12345678", "gave up after 58 seconds, object 0x55aa00112233" },
	{ "FAIL: a\nFAIL: b", "FAIL: b\nPASS: c\nFAIL: a" },
	{ "1/12 Test #3: fft ...***Failed    9.01 sec", "10/12 Test #3: fft ...***Failed   10.50 sec" },
	{ "a.c:1:2: error: expected ';'", "b.c:3:4: error: expected ')'\na.c:1:2: error: expected ';'" },
};

static const Pair unlike[] = {
	{ "sgemm gave 1.5", "dgemm gave 1.5" },
	{ "sgemm gave 1.5\n1 test failed", "dgemm gave 1.5\n1 test failed" },
	{ "error: the sum is 0x1234", "error: the sum is 0x0" },
	{ "error: the sum is 0xdeadbeef", "error: the sum is 0xdeadbee0" },
	{ "error: got 1/3", "error: got 2/3" },
	{ "a.c:1234:2: error: expected ';'", "a.c:1240:2: error: expected ';'" },
	{ "FAIL: test_port1", "FAIL: test_port2" },
	{ "FAIL: a", "FAIL: a\nFAIL: b" },
	{ "FAIL: a\nFAIL: b", "FAIL: a\nFAIL: c" },
	{ CTEST "\t  3 - sgemm (Failed)", CTEST "\t  5 - fft (Failed)" },
	{ CTEST "\t  3 - sgemm (Timeout)", CTEST "\t  5 - fft (Timeout)" },
	{ "Segmentation fault\nFAIL: a", "Segmentation fault\nFAIL: b" },
	{ "#   Failed test 'a'\n#   Failed test 'b'", "#   Failed test 'a'\n#   Failed test 'c'" },
};

static json_t *record_of(const Rules *rules, const char *output)
{
	g_autofree char *log = g_strdup_printf(
		"==> Starting check()...\n%s\n==> ERROR: A failure occurred in check().\n", output);
	g_autofree char *path = NULL;
	g_auto(Fd) fd = g_file_open_tmp(NULL, &path, NULL);

	g_assert_true(file_write(path, log, -1, 0600, NULL));
	g_autoptr(LogReader) reader = log_reader_open(path, NULL);
	unlink(path);
	return json_pack("{ss so}", "stage", "build", "diagnosis", diagnose_log(rules, reader, NULL, true));
}

static void check_pairs(const Pair *pairs, size_t count, bool expected)
{
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) paths = folder_list("rules");

	for (char **path = paths; *path; path++) {
		g_autofree char *name = *path;
		*path = g_build_filename("rules", name, NULL);
	}
	g_autoptr(Rules) rules = rules_load_files((const char *const *)paths, &error);
	g_assert_no_error(error);
	for (size_t i = 0; i < count; i++) {
		g_autoptr(json_t) first = record_of(rules, pairs[i].first);
		g_autoptr(json_t) second = record_of(rules, pairs[i].second);
		if (compare_errors(first, second) != expected)
			g_test_fail_printf("'%s' against '%s'", pairs[i].first, pairs[i].second);
	}
}

static void test_alike(void)
{
	check_pairs(alike, G_N_ELEMENTS(alike), true);
}

static void test_unlike(void)
{
	check_pairs(unlike, G_N_ELEMENTS(unlike), false);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/same-error/alike", test_alike);
	g_test_add_func("/same-error/unlike", test_unlike);
	return g_test_run();
}
