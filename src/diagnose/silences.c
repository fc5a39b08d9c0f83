#include "diagnose/silences.h"
#include "diagnose/diagnoser.h"
#include <string.h>

enum {
	TEXT_LIMIT = 160
};

static void silence_clear(void *silence)
{
	g_free(((Silence *)silence)->text);
}

void silences_init(Silences *silences, guint limit)
{
	silences->limit = limit;
	silences->longest = g_array_new(false, false, sizeof(Silence));
	g_array_set_clear_func(silences->longest, silence_clear);
}

void silences_clear(Silences *silences)
{
	g_clear_pointer(&silences->longest, g_array_unref);
}

bool silences_want(const Silences *silences, double seconds)
{
	const GArray *longest = silences->longest;

	return seconds > 0 && (longest->len < silences->limit ||
			       seconds > g_array_index(longest, Silence, longest->len - 1).seconds);
}

void silences_add(Silences *silences, double seconds, int64_t line, Slice text)
{
	GArray *longest = silences->longest;
	guint at = 0;

	if (!silences_want(silences, seconds))
		return;
	while (at < longest->len && g_array_index(longest, Silence, at).seconds >= seconds)
		at++;
	Silence silence = { seconds, line, slice_text(text, TEXT_LIMIT) };
	g_array_insert_val(longest, at, silence);
	g_array_set_size(longest, MIN(longest->len, silences->limit));
}

/* The slowest steps of a log whose lines begin with a time. */

#define DAY 86400.0
#define LEAST_SILENCE 1.0

/* In a joined log, a version number can pass for a stamp. It shows when the next stamp goes back. */
static bool is_confirmed(Window *window, Slice line, double seconds)
{
	double next;

	return !window->joined || !window_next_line(window, &line) ||
	       !line_stamp(line, window->bare_seconds, &next) || next >= seconds;
}

static void note_silence(Diagnoser *diagnoser, Slice line, double seconds)
{
	Window *window = &diagnoser->window;

	if (window_previous_line(window, &line))
		silences_add(&diagnoser->silences, seconds, window_number_at(window, line.start),
			     window_content(window, line));
}

static void read_stamp(Diagnoser *diagnoser, Slice line)
{
	double seconds;

	if (!line_stamp(line, diagnoser->window.bare_seconds, &seconds) ||
	    (diagnoser->window.joined && seconds < diagnoser->clock))
		return;
	double passed = seconds - diagnoser->clock;
	if (passed < -DAY / 2)
		passed += DAY;
	if (passed > 0 && !is_confirmed(&diagnoser->window, line, seconds))
		return;
	if (diagnoser->clock >= 0 && passed >= LEAST_SILENCE && silences_want(&diagnoser->silences, passed))
		note_silence(diagnoser, line, passed);
	diagnoser->clock = seconds;
}

void stamps_read(Diagnoser *diagnoser)
{
	Window *window = &diagnoser->window;
	Slice all = window_all(window);
	const char *at = all.start + window->from, *end = all.start + window->to;
	char ending = window->joined ? '\r' : '\n';

	while (at < end) {
		const char *next = memchr(at, ending, all.end - at);
		if (!next)
			next = all.end;
		if (at == all.start || at[-1] == ending)
			read_stamp(diagnoser, (Slice){ at, next });
		at = next + 1;
	}
}
