#include "cli/view/results.h"

#include "cli/view/print.h"

enum {
	OTHER_ERRORS_SHOWN = 10,
	TESTS_SHOWN = 8,
};

#define LABEL "    %-9s"

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

/* "12 times, at 6 places in 3 files"; NULL for an error that was printed once. */
static char *describe_count(const json_t *error)
{
	int64_t count = document_integer(error, "count"), places = document_integer(error, "places");
	int64_t files = document_integer(error, "files");

	if (count < 2)
		return NULL;
	if (!places)
		return g_strdup_printf("%" G_GINT64_FORMAT " times", count);
	return g_strdup_printf("%" G_GINT64_FORMAT " times, at %" G_GINT64_FORMAT
			       " place%s in %" G_GINT64_FORMAT " file%s",
			       count, places, plural(places), files, plural(files));
}

static void report_key_line(FILE *stream, const json_t *diagnosis)
{
	int64_t key = document_integer(diagnosis, "line");
	g_autofree char *count = describe_count(json_array_get(json_object_get(diagnosis, "errors"), 0));
	json_t *context = json_object_get(diagnosis, "context");
	bool holds_key = false;

	document_each(line, context)
		holds_key |= json_equal(json_object_get(line, "text"), json_object_get(diagnosis, "text"));
	if (!holds_key && document_string(diagnosis, "text")) {
		g_autofree char *label =
			key ? g_strdup_printf("line %" G_GINT64_FORMAT, key) : g_strdup("error");
		print(stream, "    %-8s " BOLD "%s" PLAIN "\n", label, document_text(diagnosis, "text"));
	}
	document_each(line, context) {
		g_autofree char *label =
			g_strdup_printf("line %" G_GINT64_FORMAT, document_integer(line, "line"));
		print(stream, "    %-8s %s\n", holds_key ? label : "", document_text(line, "text"));
	}
	if (count)
		print(stream, LABEL "%s\n", "seen", count);
}

static void report_chain(FILE *stream, const json_t *chain)
{
	if (!chain)
		return;
	document_each(branch, json_object_get(chain, "branches"))
		print(stream, LABEL "%s:%" G_GINT64_FORMAT ": %s\n", branch_index ? "" : "branches",
		      document_text(chain, "file"), document_integer(branch, "line"),
		      document_text(branch, "text"));
}

static void report_tests(FILE *stream, const json_t *tests)
{
	document_each(test, tests) {
		if (test_index == TESTS_SHOWN) {
			print(stream, LABEL "and %zu more; --json lists them\n", "",
			      json_array_size(tests) - test_index);
			return;
		}
		print(stream, LABEL "%s%s\n", test_index ? "" : "tests", document_text(test, "name"),
		      g_str_equal(document_text(test, "status"), "timeout") ? " (timed out)" : "");
	}
}

static void report_other_errors(FILE *stream, const json_t *errors)
{
	int shown = 0;

	document_each(error, errors) {
		g_autofree char *count = describe_count(error);
		/* A test that has a name is in the list of tests. */
		if (error_index == 0 || (g_str_has_prefix(document_text(error, "cause"), "test-") &&
					 document_string(error, "subject")))
			continue;
		if (shown == OTHER_ERRORS_SHOWN) {
			print(stream, LABEL "and %zu more; --json lists them\n", "",
			      json_array_size(errors) - error_index);
			return;
		}
		print(stream, LABEL "%s, line %" G_GINT64_FORMAT "%s%s: %s\n", shown++ ? "" : "also",
		      document_text(error, "cause"), document_integer(error, "line"), count ? ", " : "",
		      count ? count : "", document_text(error, "text"));
	}
}

void diagnosis_report_failure(FILE *stream, const json_t *diagnosis)
{
	const char *stage = document_string(diagnosis, "stage");

	if (g_str_equal(document_text(diagnosis, "status"), "unknown"))
		print(stream, HEADING(YELLOW, "The outcome is unknown%s%s"),
		      stage ? "; the log ends in " : "", stage ? stage : "");
	else
		print(stream, HEADING(RED, "Failed%s%s; the cause is %s"), stage ? " in " : "",
		      stage ? stage : "", document_text(diagnosis, "cause"));
	report_key_line(stream, diagnosis);
	report_chain(stream, json_array_get(json_object_get(diagnosis, "if_chains"), 0));
	report_tests(stream, json_object_get(diagnosis, "tests"));
	document_each(note, json_object_get(diagnosis, "notes"))
		print(stream, LABEL "%s\n", "note", json_is_string(note) ? json_string_value(note) : "");
	if (document_string(diagnosis, "hint"))
		print(stream, LABEL "%s\n", "next", document_text(diagnosis, "hint"));
	report_other_errors(stream, json_object_get(diagnosis, "errors"));
}

void diagnosis_report_warnings(FILE *stream, const json_t *diagnosis)
{
	document_each(warning, json_object_get(diagnosis, "warnings"))
		print(stream, "    " YELLOW "%s:" PLAIN " %s\n", document_text(warning, "kind"),
		      document_text(warning, "text"));
}

void diagnosis_report(const json_t *diagnosis)
{
	if (json_object_get(diagnosis, "cache_entries"))
		print(stdout, HEADING(GREEN, "A CMake cache of %" G_GINT64_FORMAT " entries"),
		      document_integer(diagnosis, "cache_entries"));
	else if (g_str_equal(document_text(diagnosis, "status"), "ok"))
		print(stdout, HEADING(GREEN, "The build succeeded"));
	else
		diagnosis_report_failure(stdout, diagnosis);
	diagnosis_report_warnings(stdout, diagnosis);
}
