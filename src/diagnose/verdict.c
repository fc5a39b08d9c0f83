/* From what the scan found to the diagnosis. */

#include "diagnose/diagnose.h"
#include "diagnose/diagnoser.h"

enum {
	ENDING_LINES = 4,
	EXCERPT_LINES = 40,	/* a shorter log was cut out for its error */
	TEST_ENDING_LINES = 60, /* a test runner goes on after a failure, and may end as if all were well */
};

#define RECIPE_HINT                                                                                          \
	"A command of the recipe failed. See whether it still fits these sources, and a src folder that is " \
	"not clean."
#define SCRIPT_HINT                                                                                          \
	"A program that the build runs stopped with an error that no rule knows. Start from its message, "   \
	"and run it alone."

/* Where no rule knows a failure or its likeliest line, the stage tells most. The first row that fits counts.
 */
static const struct fallback {
	const char *stage; /* NULL: any */
	bool by_recipe;	   /* only if no make or ninja reported the failure */
	bool needs_error;  /* only if the key line calls itself an error */
	const char *cause, *hint;
} fallbacks[] = {
	{ "check", false, false, "test-failure",
	  "Run the failing test alone, or build with --nocheck to see whether all else works." },
	{ "prepare", true, false, "recipe-error", RECIPE_HINT },
	{ "pkgver", true, false, "recipe-error", RECIPE_HINT },
	{ "package", true, false, "recipe-error", RECIPE_HINT },
	{ "configure", false, false, "configure-error", SCRIPT_HINT },
	{ "build", true, false, "script-error", SCRIPT_HINT },
	{ NULL, false, true, "script-error", SCRIPT_HINT },
	{ NULL, false, false, "unknown",
	  "No rule knows this failure. Read the log above these lines; a rule of your own can name it next "
	  "time." },
};

json_t *diagnosis_new(const char *status)
{
	return json_pack("{ss sn sn sn sn sn s[] s[] s[] s[] s[]}", "status", status, "cause", "stage",
			 "line", "text", "hint", "gpu_targets", "warnings", "errors", "context", "notes");
}

void diagnosis_add_warning(json_t *diagnosis, const char *kind, const char *text)
{
	json_array_append_new(document_array(diagnosis, "warnings"),
			      json_pack("{ss so}", "kind", kind, "text", document_new_string(text)));
}

static void set_or_null(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, document_new_string(text));
}

static json_t *describe(const Diagnoser *diagnoser, const Finding *finding)
{
	json_t *error = json_object();

	set_or_null(error, "cause", finding->rule->cause);
	set_or_null(error, "rule", finding->rule->name);
	document_set_integer(error, "line", finding->line);
	set_or_null(error, "text", finding->text);
	set_or_null(error, "hint", hint_choose(diagnoser, finding));
	if (finding->file) {
		set_or_null(error, "file", finding->file);
		document_set_integer(error, "file_line", finding->file_line);
	}
	document_set_string(error, finding->rule->lookup ? "symbol" : "subject", finding->subject);
	document_set_integer(error, "count", finding->tally->count);
	document_set_integer(error, "places", finding->tally->places);
	document_set_integer(error, "files", finding->tally->files);
	return error;
}

static void report_errors(const Diagnoser *diagnoser, const Finding *first, json_t *diagnosis)
{
	g_autoptr(GPtrArray) distinct = findings_distinct(diagnoser->findings, first);
	json_t *errors = document_array(diagnosis, "errors");
	static const char *const shared_keys[] = { "cause", "line", "text", "hint", "file", "file_line" };

	for (guint i = 0; i < distinct->len && i < DIAGNOSIS_ERROR_LIMIT; i++)
		json_array_append_new(errors, describe(diagnoser, distinct->pdata[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(shared_keys); i++) {
		json_t *value = json_object_get(json_array_get(errors, 0), shared_keys[i]);
		if (value)
			json_object_set(diagnosis, shared_keys[i], value);
	}
	json_object_set(diagnosis, "context", first->context);
}

static Slice last_line(Window *window)
{
	Slice line = { window_all(window).end, window_all(window).end };

	window_line_at(window, line.end);
	window_previous_line(window, &line);
	return line;
}

static json_t *likeliest_line(Diagnoser *diagnoser)
{
	if (!diagnoser->likely_lines)
		diagnoser->likely_lines = excerpt_likeliest(diagnoser, last_line(&diagnoser->window));
	document_each(line, diagnoser->likely_lines)
		if (json_object_get(line, "key"))
			return line;
	return NULL;
}

static const Rule *guess_by_line(const Rules *rules, const json_t *line)
{
	const char *text = document_text(line, "text");

	for (guint i = 0; line && i < rules->guesses->len; i++) {
		const Pattern *pattern = rules->guesses->pdata[i];
		if (g_regex_match(pattern->regex, text, 0, NULL))
			return pattern->rule;
	}
	return NULL;
}

static void report_unknown(Diagnoser *diagnoser, const Finding *first, json_t *diagnosis)
{
	json_t *key = likeliest_line(diagnoser), *lines = diagnoser->likely_lines;
	const char *stage = document_text(diagnosis, "stage");
	/* Tests say all kinds of things. */
	const Rule *guess = g_str_equal(stage, "check") ? NULL : guess_by_line(diagnoser->rules, key);
	const struct fallback *fallback = fallbacks;

	while ((fallback->stage && !g_str_equal(fallback->stage, stage)) ||
	       (fallback->by_recipe && diagnoser->command) ||
	       (fallback->needs_error && !document_flag(key, "key")))
		fallback++;
	json_object_del(key, "key");
	key = key ?: json_array_get(lines, json_array_size(lines) - 1);
	if (key && !first) {
		json_object_set(diagnosis, "line", json_object_get(key, "line"));
		json_object_set(diagnosis, "text", json_object_get(key, "text"));
	}
	set_or_null(diagnosis, "cause", guess ? guess->cause : fallback->cause);
	set_or_null(diagnosis, "hint",
		    guess && guess->hints->len ? g_array_index(guess->hints, Hint, 0).text : fallback->hint);
	if (!first || !json_array_size(first->context))
		json_object_set(diagnosis, "context", lines);
}

static void report_failure(Diagnoser *diagnoser, const Finding *first, json_t *diagnosis)
{
	const char *stage = first && first->stage ? first->stage : diagnoser->failed_stage;

	if (!stage)
		stage = first ? first->rule->stage : diagnoser->stage;
	set_or_null(diagnosis, "stage", stage);
	if (first)
		report_errors(diagnoser, first, diagnosis);
	if (!first || g_str_equal(first->rule->cause, "unknown"))
		report_unknown(diagnoser, first, diagnosis);
	if (json_array_size(diagnoser->tests))
		json_object_set(diagnosis, "tests", diagnoser->tests);
	if (diagnoser->command)
		json_object_set(diagnosis, "command", diagnoser->command);
}

static char *judge_gpu_passes(const Diagnoser *diagnoser, const Finding *first, char **failed)
{
	int64_t passes = diagnoser->failed_gpu_passes;

	if (g_strv_length(failed) == 1)
		return g_strdup_printf(
			"The pass for %s failed. clang stops at the first failing pass, so other "
			"GPU targets may fail too.",
			failed[0]);
	if (first && first->tally->count >= passes)
		return g_strdup_printf("%" G_GINT64_FORMAT
				       " GPU passes failed alike, for %u processors, so no "
				       "one GPU target is to blame.",
				       passes, g_strv_length(failed));
	return g_strdup_printf("%" G_GINT64_FORMAT " GPU passes failed, for %u processors, not all with this "
			       "error.",
			       passes, g_strv_length(failed));
}

static void report_gpu_targets(const Diagnoser *diagnoser, const Finding *first, bool failed,
			       json_t *diagnosis)
{
	bool passes_failed = failed && json_object_size(diagnoser->failed_gpu_targets);
	g_auto(GStrv) names =
		document_sorted_keys(passes_failed ? diagnoser->failed_gpu_targets : diagnoser->gpu_targets);

	if (!*names)
		return;
	json_object_set_new(diagnosis, "gpu_targets", document_new_strings((const char *const *)names));
	if (passes_failed) {
		g_autofree char *note = judge_gpu_passes(diagnoser, first, names);
		document_set_integer(diagnosis, "failed_gpu_passes", diagnoser->failed_gpu_passes);
		json_array_append_new(document_array(diagnosis, "notes"), document_new_string(note));
	} else if (!failed) {
		g_autofree char *list = g_strjoinv(" ", names);
		g_autofree char *text = g_strconcat("the build is for ", list, " only", NULL);
		diagnosis_add_warning(diagnosis, "gpu-targets", text);
	}
}

static void report_silences(const Diagnoser *diagnoser, json_t *diagnosis)
{
	const GArray *longest = diagnoser->silences.longest;

	for (guint i = 0; i < longest->len; i++) {
		const Silence *silence = &g_array_index(longest, Silence, i);
		g_autofree char *text = g_strdup_printf("%.1f s after: %s", silence->seconds, silence->text);
		json_array_append_new(document_array(diagnosis, "warnings"),
				      json_pack("{ss so sI sf}", "kind", "slow-step", "text",
						document_new_string(text), "line", (json_int_t)silence->line,
						"seconds",
						(double)(int64_t)(silence->seconds * 10 + 0.5) / 10));
	}
}

/* Whether one of the last lines, after any error, is how a good run ends. */
static bool ends_well(Diagnoser *diagnoser, const Finding *first)
{
	Window *window = &diagnoser->window;
	Slice line = last_line(window);

	if (first && first->rule->rank > RANK_WEAK &&
	    window->position - first->position <
		    (rule_is_of_a_test(first->rule) ? TEST_ENDING_LINES : ENDING_LINES + 2))
		return false;
	for (int i = 0; i < ENDING_LINES; i++) {
		if (slice_match(line_without_tags(window_content(window, line)), diagnoser->rules->ending,
				NULL))
			return true;
		if (!window_previous_line(window, &line))
			break;
	}
	return false;
}

/* Good builds print errors too, so one counts only in an excerpt or as the log's last word. */
static bool ends_badly(Diagnoser *diagnoser)
{
	const json_t *key = likeliest_line(diagnoser);

	if (diagnoser->window.position > EXCERPT_LINES)
		return document_flag(key, "key") && !diagnoser->window.joined &&
		       diagnoser->window.line - document_integer(key, "line") <= ENDING_LINES;
	return document_flag(key, "key") || guess_by_line(diagnoser->rules, key);
}

static const char *judge(Diagnoser *diagnoser, const Finding *first)
{
	if (findings_have_failure(diagnoser->findings))
		return "failed";
	/* Within a stage, only the wrapper's own last word shows that the log is whole. */
	if (diagnoser->succeeded || (!diagnoser->stage && ends_well(diagnoser, first)))
		return "ok";
	return (first && !g_str_equal(first->rule->cause, "unknown")) || ends_badly(diagnoser) ? "failed"
											       : "unknown";
}

json_t *verdict_make(Diagnoser *diagnoser, bool has_failed)
{
	const Finding *first = findings_choose(diagnoser->findings, diagnoser->window.position);
	const char *status = has_failed ? "failed" : judge(diagnoser, first);
	bool failed = g_str_equal(status, "failed");
	json_t *diagnosis = diagnosis_new(status);

	json_object_set(diagnosis, "warnings", diagnoser->warnings);
	if (failed) {
		report_failure(diagnoser, first, diagnosis);
	} else if (g_str_equal(status, "unknown")) {
		report_unknown(diagnoser, first, diagnosis);
		set_or_null(diagnosis, "cause", "unknown");
		set_or_null(diagnosis, "stage", diagnoser->stage);
		set_or_null(
			diagnosis, "hint",
			"The log shows neither a failure nor the end of a good build. It may be cut short, "
			"or the build may have been killed.");
	}
	document_set_string(diagnosis, "arch", diagnoser->arch);
	report_gpu_targets(diagnoser, first, failed, diagnosis);
	report_silences(diagnoser, diagnosis);
	return diagnosis;
}
