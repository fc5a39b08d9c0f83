#include "driver/replay/same_error.h"

#include "diagnose/diagnose.h"
#include "model/record.h"

/* What differs between two runs that fail alike. A number that is none of these may be the very fault. */
static const char passing[] =
	/* Temporary names, job ids and UUIDs */
	"/tmp/\\S+|/proc/"
	"\\d+|\\btmp\\.\\w{10}\\b|\\d{8}-\\d{6}-\\w{6}|\\b[0-9a-f]{8}(?:-[0-9a-f]{4}){4}[0-9a-f]{8}\\b|"
	/* Addresses, which have more digits than a 32-bit value and fewer than a 64-bit one */
	"0x0*[1-9a-f][0-9a-f]{8,11}\\b|\\b(?:at|addr|address|pc|sp|bp)[ =:]+\\K0x[0-9a-f]+|"
	/* Dates and times of day */
	"\\d{4}[-/]\\d\\d[-/"
	"]\\d\\dT?|(?<![\\d:])\\d\\d?:\\d\\d:\\d\\d(?:[.,]\\d+)?|\\b1[6-9]\\d{8}(?:\\.?\\d+)?\\b|"
	"\\b(?:mon|tue|wed|thu|fri|sat|sun)\\b|\\b[IWEF]\\d{4}(?= \\d\\d:)|"
	"(?:\\b\\d\\d? )?\\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) +\\d+\\b|"
	/* Durations and amounts of memory */
	"(?<![\\w.])(?:\\d+h ?)?(?:\\d+m ?)?\\d+(?:\\.\\d+)? "
	"?(?:[nuµm]?s|m?secs?|(?:milli|micro)?seconds?|mins?|minutes?|[kMG]i?B)\\b|"
	"\\b(?:time|elapsed|duration|took)[ =:]+\\K\\d+(?:\\.\\d+)?\\w*|"
	/* Progress */
	"^\\W*\\d+/\\d+|\\[ *\\d+(?:/\\d+|%)\\]|"
	/* Ports */
	"(?:localhost|pkgferry|\\d+\\.\\d+\\.\\d+\\.\\d+|\\[[0-9a-f:]+\\]|::1?|://"
	"[\\w.-]+|\\*|\\s)(?::|['\"], )\\K\\d+\\b|"
	"(?:localhost|\\d+\\.\\d+\\.\\d+\\.\\d+) \\K\\d+\\b|"
	"\\b(?:to|on|from|host|server) [\\w.-]+:\\K\\d{4,5}\\b(?!:\\d)|(?<![a-z])port\\W{0,3}\\K\\d+|"
	/* Process ids */
	"(?<![a-z])(?:p?pid|tid|process(?: id)?|thread(?: "
	"id)?|child|kill|lwp)\\W{0,3}\\K\\d+|==\\d+==|^\\[\\d+\\]|"
	"\\[\\d+\\](?=: )|\\bcore\\.\\d+|\\(\\d+\\)(?= panicked)|"
	"\\d+(?= +(?:Killed|Aborted|Segmentation|Bus error|Illegal|Floating|Terminated|Trace/))";

static char *lasting_text(const json_t *line)
{
	g_autoptr(GRegex) regex = g_regex_new(passing, G_REGEX_CASELESS, 0, NULL);
	g_autofree char *rest =
		g_regex_replace_literal(regex, document_text(line, "text"), -1, 0, "", 0, NULL);
	/* Columns are padded to the width of what was left out. */
	g_auto(GStrv) words = g_strsplit_set(rest ?: document_text(line, "text"), " \t", -1);

	return g_strjoinv("", words);
}

static bool is_same_error(const json_t *first, const json_t *second)
{
	g_autofree char *first_text = lasting_text(first);
	g_autofree char *second_text = lasting_text(second);

	return g_str_equal(document_text(first, "cause"), document_text(second, "cause")) &&
	       (g_str_equal(first_text, second_text) ||
		(document_string(first, "symbol") &&
		 json_equal(json_object_get(first, "symbol"), json_object_get(second, "symbol"))));
}

static bool has_error(const json_t *diagnosis, const json_t *wanted)
{
	document_each(error, json_object_get(diagnosis, "errors"))
		if (is_same_error(error, wanted))
			return true;
	return false;
}

static void add_lasting_text(json_t *set, const json_t *line)
{
	g_autofree char *text = lasting_text(line);

	json_object_set_new(set, text, json_true());
}

/* A full list of errors has only the tests that happened to fail first, so it gives none. */
static json_t *failed_tests(const json_t *diagnosis)
{
	const json_t *errors = json_object_get(diagnosis, "errors");
	json_t *names = json_object();

	document_each(error, json_array_size(errors) < DIAGNOSIS_ERROR_LIMIT ? errors : NULL) {
		if (!g_str_has_prefix(document_text(error, "cause"), "test-"))
			continue;
		if (document_string(error, "subject"))
			json_object_set_new(names, document_text(error, "subject"), json_true());
		else
			add_lasting_text(names, error);
	}
	return names;
}

/* Where no rule knows the failure, the key line may say only that there was one. The lines before it tell
 * which, except those of tests that passed meanwhile. */
static json_t *unexplained_lines(const json_t *diagnosis)
{
	const json_t *first = json_array_get(json_object_get(diagnosis, "errors"), 0);
	const json_t *context = json_object_get(diagnosis, "context");
	const json_t *last = json_array_get(context, json_array_size(context) - 1);
	bool is_known = first && !g_str_equal(document_text(first, "cause"), "unknown");
	bool key_line_tells = document_integer(diagnosis, "line") < document_integer(last, "line") &&
			      !g_str_equal(document_text(diagnosis, "stage"), "check");
	json_t *lines = json_object();

	document_each(line, is_known || key_line_tells ? NULL : context)
		if (!g_regex_match_simple("^\\W*(?:ok|pass)\\b|^==> Starting|[.:] +(?:ok|passed)$",
					  document_text(line, "text"), G_REGEX_CASELESS, 0))
			add_lasting_text(lines, line);
	return lines;
}

static bool agree_in(json_t *(*part)(const json_t *), const json_t *before, const json_t *after)
{
	g_autoptr(json_t) first = part(before), second = part(after);

	return json_equal(first, second);
}

bool compare_errors(const json_t *old, const json_t *new)
{
	const json_t *before = record_diagnosis(old), *after = record_diagnosis(new);

	return g_str_equal(record_stage(old) ?: "", record_stage(new) ?: "") &&
	       g_str_equal(document_text(before, "stage"), document_text(after, "stage")) &&
	       agree_in(failed_tests, before, after) && agree_in(unexplained_lines, before, after) &&
	       (is_same_error(before, after) ||
		has_error(after, json_array_get(json_object_get(before, "errors"), 0)));
}
