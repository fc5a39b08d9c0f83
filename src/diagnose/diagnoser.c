#include "diagnose/diagnoser.h"

#include <string.h>

enum {
	SLOWEST_STEPS = 3,
	SUBJECT_LIMIT = 200,
	WARNINGS_OF_A_KIND = 20,
	WARNING_MATCH_LIMIT = 500,
	PLACE_REACH = 12, /* an error takes the place of a heading this many lines above it */
	JOINED_MARGIN = 80,
	LEAD_LIMIT = 400, /* of a longer line, this much is quoted before the match */
};

/* A rule's match in a line, and in the text around it if the rule asks for that. */
typedef struct {
	GMatchInfo *found[3];
	GString *before, *after;
	Slice line;
	Slice extent;
} Match;

static void match_clear(Match *match)
{
	for (size_t i = 0; i < G_N_ELEMENTS(match->found); i++)
		g_clear_pointer(&match->found[i], g_match_info_unref);
	if (match->before)
		g_string_free(match->before, true);
	if (match->after)
		g_string_free(match->after, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Match, match_clear)

Diagnoser *diagnoser_new(const Rules *rules)
{
	Diagnoser *diagnoser = g_new0(Diagnoser, 1);

	diagnoser->rules = rules;
	window_init(&diagnoser->window, rules->start);
	diagnoser->hits = g_array_new(false, false, sizeof(guint));
	diagnoser->matches = g_new0(guint, rules->patterns->len);
	diagnoser->findings = findings_new();
	diagnoser->warnings = json_array();
	diagnoser->tests = json_array();
	diagnoser->gpu_targets = json_object();
	diagnoser->failed_gpu_targets = json_object();
	silences_init(&diagnoser->silences, SLOWEST_STEPS);
	diagnoser->clock = -1;
	return diagnoser;
}

void diagnoser_free(Diagnoser *diagnoser)
{
	window_clear(&diagnoser->window);
	g_array_unref(diagnoser->hits);
	g_free(diagnoser->matches);
	findings_free(diagnoser->findings);
	json_decref(diagnoser->warnings);
	json_decref(diagnoser->tests);
	g_free(diagnoser->stage);
	g_free(diagnoser->failed_stage);
	json_decref(diagnoser->likely_lines);
	json_decref(diagnoser->command);
	for (size_t i = 0; i < SCAN_MAKE_DEPTH; i++)
		g_free(diagnoser->folders[i]);
	g_free(diagnoser->arch);
	json_decref(diagnoser->gpu_targets);
	json_decref(diagnoser->failed_gpu_targets);
	silences_clear(&diagnoser->silences);
	g_free(diagnoser);
}

static Slice whole(const GString *text)
{
	return (Slice){ text->str, text->str + text->len };
}

static bool context_agrees(Window *window, const Rule *rule, Slice line, Match *match)
{
	if (rule->before || rule->unless_before)
		match->before = window_text_before(window, line);
	if (rule->before && !slice_match(whole(match->before), rule->before, &match->found[1]))
		return false;
	if (rule->unless_before && slice_match(whole(match->before), rule->unless_before, NULL))
		return false;
	if (!rule->after)
		return true;
	match->after = window_text_from(window, line);
	return slice_match(whole(match->after), rule->after, &match->found[2]);
}

static bool pattern_matches(const Pattern *pattern, Slice content, Match *match)
{
	const Rule *rule = pattern->rule;
	int start, end;

	if (!slice_match(content, pattern->regex, &match->found[0]))
		return false;
	g_match_info_fetch_pos(match->found[0], 0, &start, &end);
	match->line = content;
	match->extent = (Slice){ content.start + start, content.start + end };
	return !rule->unless || !slice_match(content, rule->unless, NULL);
}

static char *match_group(const void *data, const char *name)
{
	const Match *match = data;
	for (size_t i = 0; i < G_N_ELEMENTS(match->found); i++) {
		g_autofree char *text =
			match->found[i] ? g_match_info_fetch_named(match->found[i], name) : NULL;
		if (text && *text)
			return slice_text((Slice){ text, text + strlen(text) }, SUBJECT_LIMIT);
	}
	return NULL;
}

/* From `at` some words towards `limit`, which may lie on either side. */
static const char *word_boundary(const char *at, const char *limit)
{
	int step = limit < at ? -1 : 1;

	for (int passed = 0; at != limit && (passed < JOINED_MARGIN || *at != ' '); passed++)
		at += step;
	return at;
}

/* Where line breaks are lost, the source line and its caret hang on to a compiler's message. */
static char *quote_line(const Window *window, const Match *match)
{
	Slice line = match->line;

	if (window->joined && memmem(match->extent.end, line.end - match->extent.end, " ^", 2))
		line.end = match->extent.end;
	if (window->joined && slice_size(line) > LEAD_LIMIT) {
		line.start = word_boundary(match->extent.start, line.start);
		line.end = word_boundary(match->extent.end, line.end);
	}
	if (slice_size(line) > SCAN_TEXT_LIMIT && match->extent.start - line.start > LEAD_LIMIT)
		line.start = match->extent.start - LEAD_LIMIT;
	return slice_text(line, SCAN_TEXT_LIMIT);
}

static void find_place(Diagnoser *diagnoser, Slice line, const Match *match, Finding *finding)
{
	const Finding *heading = findings_last(diagnoser->findings);
	Slice file, next = line;
	Slice lead = { match->line.start, diagnoser->window.joined ? match->extent.end : match->line.end };

	/* rustc names the place on the next line, and CMake in a heading. */
	if (line_place(lead, &file, &finding->file_line) ||
	    (window_next_line(&diagnoser->window, &next) && memmem(next.start, slice_size(next), "--> ", 4) &&
	     line_place(next, &file, &finding->file_line))) {
		finding->file = slice_text(file, SCAN_TEXT_LIMIT);
	} else if (heading && heading->rule->rank == RANK_SYMPTOM && heading->failure_at < 0 &&
		   finding->position - heading->position <= PLACE_REACH) {
		finding->file = g_strdup(heading->file);
		finding->file_line = heading->file_line;
	}
}

static void add_error(Diagnoser *diagnoser, const Rule *rule, Slice line, const Match *match)
{
	Window *window = &diagnoser->window;
	Finding *finding = g_new0(Finding, 1);

	finding->rule = rule;
	finding->subject = match_group(match, "subject");
	finding->line = window->line;
	finding->position = window->position;
	find_place(diagnoser, line, match, finding);
	bool is_kept = findings_add(diagnoser->findings, finding);
	if (finding->subject && rule_is_of_a_test(rule) && !failed_tests_are_full(diagnoser->tests))
		failed_tests_add(diagnoser->tests, finding->subject,
				 g_str_equal(rule->cause, "test-timeout"));
	if (!is_kept) {
		finding_free(finding);
		return;
	}
	finding->text = quote_line(window, match);
	finding->hints = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < rule->hints->len; i++)
		g_ptr_array_add(finding->hints,
				hint_fill_in(g_array_index(rule->hints, Hint, i).text, match_group, match));
	finding->stage = g_strdup(diagnoser->stage);
	finding->context = excerpt_following(window, line);
}

static void add_warning(Diagnoser *diagnoser, const Rule *rule, const Match *match)
{
	g_autofree char *text = (rule->text ? hint_fill_in(rule->text, match_group, match) : NULL)
					?: quote_line(&diagnoser->window, match);
	int of_its_kind = 0;

	document_each(warning, diagnoser->warnings)
		if (g_str_equal(document_text(warning, "kind"), rule->cause) &&
		    (++of_its_kind == WARNINGS_OF_A_KIND ||
		     g_str_equal(document_text(warning, "text"), text)))
			return;
	json_array_append_new(diagnoser->warnings,
			      json_pack("{so so sI}", "kind", document_new_string(rule->cause), "text",
					document_new_string(text), "line",
					(json_int_t)diagnoser->window.line));
}

static bool is_ignored(const Diagnoser *diagnoser, const Rule *rule, const Match *match)
{
	Slice line = line_without_tags(match->line);

	/* What follows the match in a joined log may be the next line. */
	if (diagnoser->window.joined)
		line = (Slice){ MAX(line.start,
				    match->extent.start - MIN(match->extent.start - match->line.start, 160)),
				MAX(line.start, match->extent.end) };
	return !rule->anywhere && slice_match(line, diagnoser->rules->ignore, NULL);
}

static bool is_spent(const Diagnoser *diagnoser, guint index)
{
	const Rule *rule = ((Pattern *)diagnoser->rules->patterns->pdata[index])->rule;

	if (rule->except & diagnoser->known.facts)
		return true;
	if (rule->type == RULE_MARK)
		return marks_are_spent(diagnoser, rule, diagnoser->matches[index]);
	return rule->type == RULE_WARNING && diagnoser->matches[index] >= WARNING_MATCH_LIMIT;
}

static void apply_rules(Diagnoser *diagnoser, Slice line, RuleType type)
{
	Slice content = window_content(&diagnoser->window, line);
	const guint *hits = (const guint *)diagnoser->hits->data;

	for (guint i = 0; i < diagnoser->hits->len; i++) {
		const Pattern *pattern = diagnoser->rules->patterns->pdata[hits[i]];
		const Rule *rule = pattern->rule;
		g_auto(Match) match = { 0 };
		if (rule->type != type || (i && hits[i] == hits[i - 1]) || is_spent(diagnoser, hits[i]) ||
		    !pattern_matches(pattern, content, &match))
			continue;
		diagnoser->matches[hits[i]]++;
		if ((type == RULE_ERROR && is_ignored(diagnoser, rule, &match)) ||
		    !context_agrees(&diagnoser->window, rule, line, &match))
			continue;
		if (type == RULE_MARK) {
			marks_apply(diagnoser, rule, line, match.found[0]);
			continue;
		}
		/* A line is one error and one warning at most. */
		if (type == RULE_ERROR)
			add_error(diagnoser, rule, line, &match);
		else
			add_warning(diagnoser, rule, &match);
		return;
	}
}

static int compare_indexes(const void *first, const void *second)
{
	return (int)*(const guint *)first - (int)*(const guint *)second;
}

static bool any_hit_matters(const Diagnoser *diagnoser)
{
	for (guint i = 0; i < diagnoser->hits->len; i++)
		if (!is_spent(diagnoser, g_array_index(diagnoser->hits, guint, i)))
			return true;
	return false;
}

/* A mark of success forgives what came before it, and must not take the next line along. */
static void end_line_at_success(Diagnoser *diagnoser, Slice *line)
{
	for (guint i = 0; i < diagnoser->hits->len; i++) {
		const Pattern *pattern =
			diagnoser->rules->patterns->pdata[g_array_index(diagnoser->hits, guint, i)];
		g_auto(Match) match = { 0 };
		if (pattern->rule->type == RULE_MARK && pattern->rule->mark <= MARK_SUCCEEDED &&
		    pattern_matches(pattern, *line, &match))
			window_break_line(&diagnoser->window, line, match.extent.end);
	}
}

/* Applies the rules to the line of a keyword, and returns where to go on. */
static const char *scan_line(Diagnoser *diagnoser, const char *keyword, const char *earliest)
{
	const Keywords *keywords = diagnoser->rules->keywords;
	Slice all = window_all(&diagnoser->window);
	Slice line = window_line_at(&diagnoser->window, keyword);

	line.start = MAX(line.start, earliest);
	for (const char *at = keyword; at;)
		at = keywords_find(keywords, all.start, at + 1, line.end, all.end, diagnoser->hits);
	qsort(diagnoser->hits->data, diagnoser->hits->len, sizeof(guint), compare_indexes);
	if (diagnoser->window.joined)
		end_line_at_success(diagnoser, &line);
	window_count_to(&diagnoser->window, line.start);
	apply_rules(diagnoser, line, RULE_ERROR);
	apply_rules(diagnoser, line, RULE_WARNING);
	apply_rules(diagnoser, line, RULE_MARK);
	return MAX(line.end, keyword + 1);
}

static void scan_stretch(Diagnoser *diagnoser, bool last)
{
	Window *window = &diagnoser->window;

	window_open(window, last);
	if (window->stamped)
		stamps_read(diagnoser);

	Slice all = window_all(window);
	const char *at = all.start + window->from + diagnoser->resume, *end = all.start + window->to;
	const char *scanned = diagnoser->resume ? at : all.start;
	while (at < end) {
		g_array_set_size(diagnoser->hits, 0);
		at = keywords_find(diagnoser->rules->keywords, all.start, at, end, all.end, diagnoser->hits);
		if (!at)
			at = end;
		else if (any_hit_matters(diagnoser))
			scanned = at = scan_line(diagnoser, at, scanned);
		else
			at++;
	}
	diagnoser->resume = at - end;
}

void diagnoser_feed(Diagnoser *diagnoser, const char *data, size_t size)
{
	for (size_t taken; (taken = window_fill(&diagnoser->window, data, size)) < size;) {
		scan_stretch(diagnoser, false);
		window_slide(&diagnoser->window);
		data += taken;
		size -= taken;
	}
}

json_t *diagnoser_finish(Diagnoser *diagnoser, bool has_failed)
{
	scan_stretch(diagnoser, true);
	window_count_to(&diagnoser->window, window_all(&diagnoser->window).end);
	return verdict_make(diagnoser, has_failed);
}

json_t *diagnose_log(const Rules *rules, LogReader *reader, const KnownBuild *known, bool has_failed)
{
	g_autoptr(Diagnoser) diagnoser = diagnoser_new(rules);
	const char *data;
	size_t size;

	if (known)
		diagnoser->known = *known;
	while (log_reader_next(reader, &data, &size))
		diagnoser_feed(diagnoser, data, size);
	json_t *diagnosis = diagnoser_finish(diagnoser, has_failed);
	if (log_reader_damage(reader)) {
		g_autofree char *text = g_strconcat(
			"only the start of the log could be read: ", log_reader_damage(reader), NULL);
		diagnosis_add_warning(diagnosis, "damaged-log", text);
	}
	return diagnosis;
}
