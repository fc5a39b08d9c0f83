/* The slowest steps of a log whose lines begin with a time. */
#include <string.h>

#include "diagnose/diagnoser.h"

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
