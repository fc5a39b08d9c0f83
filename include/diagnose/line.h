/* One line of a log: its time stamp, its prefixes and the place that it names. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Text that belongs to someone else, and need not end with a NUL. */
typedef struct {
	const char *start, *end;
} Slice;

static inline size_t slice_size(Slice slice)
{
	return slice.end - slice.start;
}

Slice slice_trim(Slice slice);

/* Valid UTF-8 without control characters, cut to about `limit` bytes. */
char *slice_text(Slice slice, size_t limit);

/* `info` may be NULL; else it is set only for a match. */
bool slice_match(Slice slice, const GRegex *regex, GMatchInfo **info);

/* Compiles an expression of the program's own, for any bytes. */
GRegex *slice_regex(const char *pattern);

/* Reads a time stamp at the start of a line, and returns where the rest begins; NULL if there is none.
 * A time of day counts from midnight. A bare number is a stamp only with `bare_seconds`. */
const char *line_stamp(Slice line, bool bare_seconds, double *seconds);

/* The line without the tags that CI systems and build wrappers put in front: "[job] ", "| ". */
Slice line_without_tags(Slice line);

/* Finds "file:12:" and the like. `file` points into the line. */
bool line_place(Slice line, Slice *file, int *number);
