/* A sliding view of a log of any size, without its escape sequences. Each stretch is shown once, with the
 * text before and after it. '\n' ends a line that is counted; '\r' ends one that is not, such as a progress
 * line or one that was found again in a log that had lost its line breaks. */
#pragma once

#include <stdint.h>

#include "diagnose/line.h"

typedef struct {
	GString *text;
	size_t cleaned;	     /* text up to here has no escapes */
	size_t from, to;     /* the stretch to look at now */
	size_t counted;	     /* `line` and `position` hold for this offset */
	int64_t line;	     /* from 1 */
	double position;     /* the same, but estimated where the line breaks are lost */
	bool has_slid;	     /* false while the start of the log is in view */
	bool joined;	     /* the line breaks are lost here */
	size_t split_to;     /* they have been looked for up to here */
	bool stamped;	     /* most lines begin with a time */
	bool bare_seconds;   /* and that is a plain number */
	const GRegex *start; /* matches a space that was a line break */
	GRegex *bare_escape, *stamp_start;
} Window;

void window_init(Window *window, const GRegex *start);
void window_clear(Window *window);

/* Takes as much as fits, and returns how much. The window is full if that is less than `size`. */
size_t window_fill(Window *window, const char *data, size_t size);

/* Sets the stretch to look at. With `last`, it reaches to the end. */
void window_open(Window *window, bool last);

/* Forgets the stretch, to make room. */
void window_slide(Window *window);

Slice window_all(const Window *window);

/* The line that holds this byte. A very long one is cut. */
Slice window_line_at(Window *window, const char *at);

/* Ends a line of a joined log at the first space from `at` on. */
void window_break_line(Window *window, Slice *line, const char *at);

/* The next or the previous line that is not empty. False at the edge of the window. */
bool window_next_line(Window *window, Slice *line);
bool window_previous_line(Window *window, Slice *line);

/* Moves `line` and `position` forward to this byte. */
void window_count_to(Window *window, const char *at);

/* The number of the line at a byte near the counted one. */
int64_t window_number_at(const Window *window, const char *at);

/* The line without its time stamp and the spaces around it. */
Slice window_content(const Window *window, Slice line);

/* The lines just before `line`, or those from it on, as one text without stamps and tags. */
GString *window_text_before(Window *window, Slice line);
GString *window_text_from(Window *window, Slice line);
