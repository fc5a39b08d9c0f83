/* The tests that failed, from the build's log and from what test runners leave in the build tree. */
#include <string.h>

#include "diagnose/build_tree.h"
#include "diagnose/diagnoser.h"

enum {
	TEST_LIMIT = 200,
	NAME_LIMIT = 200,
	RUNNER_LOG_LIMIT = 16 << 20,
};

#define TIMEOUT_HINT                                                                                         \
	"The test runner's own log shows that the tests ran out of time. Raise their limit (libcheck: "      \
	"CK_TIMEOUT_MULTIPLIER, meson: -t), or find out where they hang."

/* meson puts the project and the suite in front of a name, and not alike in its two logs. */
static const char *without_suite(const char *name)
{
	const char *suite = strstr(name, " / ");

	return suite ? suite + strlen(" / ") : name;
}

void failed_tests_add(json_t *tests, const char *name, bool timed_out)
{
	document_each(test, tests) {
		const char *other = document_text(test, "name");
		if (!g_str_equal(other, name) && !g_str_equal(without_suite(other), name) &&
		    !g_str_equal(other, without_suite(name)))
			continue;
		if (timed_out)
			document_set_string(test, "status", "timeout");
		return;
	}
	if (*name && json_array_size(tests) < TEST_LIMIT)
		json_array_append_new(tests, json_pack("{so ss}", "name", document_new_string(name), "status",
						       timed_out ? "timeout" : "failed"));
}

bool failed_tests_are_full(const json_t *tests)
{
	return json_array_size(tests) >= TEST_LIMIT;
}

/* In each, `failure` matches once for each failing test. The text from there up to `end` is that test's. */
static const struct {
	const char *ending; /* of the file's path */
	const char *failure, *end, *timeout;
} runners[] = {
	{ "/Testing/Temporary/LastTestsFailed.log", "^\\d+:(.+)$" },
	{ "/.pytest_cache/v/cache/lastfailed", "^ *\"(.+)\": true" },
	{ "/meson-logs/testlog.json",
	  "^\\{\"name\": \"([^\"]+)\".*\"result\": \"(?:FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS)\"", "\n",
	  "\"result\": \"TIMEOUT\"|Test timeout expired" },
	{ "/test-suite.log", "^(?:FAIL|ERROR|XPASS): (.+)\n={3,}$",
	  "\n======", "Test timeout expired|\\(exit status: 124\\)" },
};

static void read_runner_log(size_t runner, const char *text, json_t *tests)
{
	g_autoptr(GRegex) failure = g_regex_new(runners[runner].failure,
						G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_OPTIMIZE, 0, NULL);
	g_autoptr(GRegex) timeout = runners[runner].timeout ? slice_regex(runners[runner].timeout) : NULL;
	g_autoptr(GMatchInfo) match = NULL;
	int start, end, name_start, name_end;

	for (g_regex_match(failure, text, 0, &match);
	     g_match_info_matches(match) && !failed_tests_are_full(tests); g_match_info_next(match, NULL)) {
		g_match_info_fetch_pos(match, 0, &start, &end);
		g_match_info_fetch_pos(match, 1, &name_start, &name_end);
		g_autofree char *name = slice_text((Slice){ text + name_start, text + name_end }, NAME_LIMIT);
		const char *stop =
			timeout ? strstr(text + end, runners[runner].end) ?: strchr(text + end, '\0') : NULL;
		failed_tests_add(tests, name,
				 stop && slice_match((Slice){ text + start, stop }, timeout, NULL));
	}
}

static void visit(const TreeFile *file, void *tests)
{
	g_autofree char *path = g_strconcat("/", file->path, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(runners); i++) {
		g_autofree char *text = g_str_has_suffix(path, runners[i].ending)
						? build_tree_read(file, RUNNER_LOG_LIMIT)
						: NULL;
		if (text)
			read_runner_log(i, text, tests);
	}
}

void diagnosis_read_test_logs(json_t *diagnosis, const char *folder)
{
	const char *cause = document_text(diagnosis, "cause");

	if (!g_str_has_prefix(cause, "test-") && !g_str_equal(document_text(diagnosis, "stage"), "check"))
		return;
	json_t *tests = document_array(diagnosis, "tests");
	build_tree_walk(folder, visit, tests);
	document_each(test, tests)
		if (!g_str_equal(document_text(test, "status"), "timeout"))
			return;
	if (!json_array_size(tests) || !g_str_equal(cause, "test-failure"))
		return;
	json_t *parts[] = { diagnosis, json_array_get(json_object_get(diagnosis, "errors"), 0) };
	for (size_t i = 0; i < G_N_ELEMENTS(parts) && parts[i]; i++) {
		document_set_string(parts[i], "cause", "test-timeout");
		document_set_string(parts[i], "hint", TIMEOUT_HINT);
	}
}
