/* The few lines of a log that are shown with a diagnosis. */
#include <string.h>

#include "diagnose/diagnoser.h"

enum {
	FOLLOWING_LINES = 4,
	LIKELY_LINES = 6,
	LIKELY_REACH = 60,
	LAST_LINES = 3, /* the lines just before a failure are shown whatever they say */
	EXCERPT_WIDTH = 300,
};

static json_t *numbered(const Window *window, Slice line)
{
	g_autofree char *text = slice_text(window_content(window, line), EXCERPT_WIDTH);

	return json_pack("{sI so}", "line", (json_int_t)window_number_at(window, line.start), "text",
			 document_new_string(text));
}

static bool is_blank(const Window *window, Slice line)
{
	return slice_size(line_without_tags(window_content(window, line))) == 0;
}

static bool is_indented(const Window *window, Slice line)
{
	const char *content = window_content(window, line).start;
	int least = window->stamped ? 2 : 1;

	return content - line.start >= least && g_ascii_isspace(content[-least]) &&
	       g_ascii_isspace(content[-1]);
}

json_t *excerpt_following(Window *window, Slice line)
{
	json_t *lines = json_array();

	for (int i = 0; i < 2 * FOLLOWING_LINES && json_array_size(lines) < FOLLOWING_LINES; i++) {
		if (!window_next_line(window, &line))
			break;
		if (is_blank(window, line))
			continue;
		if (!is_indented(window, line))
			break;
		json_array_append_new(lines, numbered(window, line));
	}
	return lines;
}

static bool sounds_bad(Slice line)
{
	static const char *const words[] = { "error",	  "fail",    "fatal",	  "cannot",  "can't",
					     "could not", "unable",  "not found", "no such", "denied",
					     "abort",	  "invalid", "missing",	  "refus",   "unsupported" };
	g_autofree char *text = g_ascii_strdown(line.start, MIN(slice_size(line), EXCERPT_WIDTH));

	if (g_str_has_prefix(text, "checking ") || g_str_has_prefix(text, "-- ") || strstr(text, " -o ") ||
	    strstr(text, "warning"))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if (strstr(text, words[i]))
			return true;
	return false;
}

json_t *excerpt_likeliest(Window *window, Slice line)
{
	json_t *lines = json_array();

	for (int i = 0; i < LIKELY_REACH && json_array_size(lines) < LIKELY_LINES; i++) {
		bool bad = sounds_bad(window_content(window, line));
		if (!is_blank(window, line) && (bad || json_array_size(lines) < LAST_LINES)) {
			json_t *entry = numbered(window, line);
			if (bad)
				json_object_set_new(entry, "suspect", json_true());
			json_array_insert_new(lines, 0, entry);
		}
		if (!window_previous_line(window, &line))
			break;
	}
	return lines;
}
