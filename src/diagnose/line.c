#include "diagnose/line.h"

#include <string.h>

#include "base/files.h"

static void skip_mark(Slice *slice)
{
	if (slice_size(*slice) >= 3)
		slice->start = text_after_mark(slice->start);
}

Slice slice_trim(Slice slice)
{
	skip_mark(&slice);
	while (slice.start < slice.end && g_ascii_isspace(*slice.start))
		slice.start++;
	while (slice.start < slice.end && g_ascii_isspace(slice.end[-1]))
		slice.end--;
	return slice;
}

char *slice_text(Slice slice, size_t limit)
{
	size_t size = MIN(slice_size(slice), limit);

	while (size && size < slice_size(slice) && (slice.start[size] & 0xc0) == 0x80)
		size--;
	char *text = g_utf8_make_valid(slice.start, size);
	for (char *at = text; *at; at++)
		if (g_ascii_iscntrl(*at))
			*at = ' ';
	return g_strstrip(text);
}

bool slice_match(Slice slice, const GRegex *regex, GMatchInfo **info)
{
	if (g_regex_match_full(regex, slice.start, slice_size(slice), 0, 0, info, NULL))
		return true;
	if (info)
		g_clear_pointer(info, g_match_info_unref);
	return false;
}

GRegex *slice_regex(const char *pattern)
{
	GRegex *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);

	g_assert(regex);
	return regex;
}

/* These take something off the front of the text, or leave it and return false. */

static bool take_one_of(Slice *text, const char *characters)
{
	for (; text->start < text->end && *characters; characters++)
		if (*text->start == *characters) {
			text->start++;
			return true;
		}
	return false;
}

/* '9' stands for a digit and 'a' for a letter. */
static bool take_shape(Slice *text, const char *shape)
{
	const char *at = text->start;

	for (; *shape; shape++, at++)
		if (at == text->end || !(*shape == '9'	 ? g_ascii_isdigit(*at)
					 : *shape == 'a' ? g_ascii_isalpha(*at)
							 : *at == *shape))
			return false;
	text->start = at;
	return true;
}

static bool take_digits(Slice *text, double *number)
{
	const char *start = text->start;

	for (*number = 0;
	     text->start < text->end && text->start - start < 12 && g_ascii_isdigit(*text->start);)
		*number = *number * 10 + (*text->start++ - '0');
	return text->start > start;
}

static bool take_fraction(Slice *text, double *seconds)
{
	double unit = 1;

	if (!take_shape(text, ".9") && !take_shape(text, ",9"))
		return false;
	for (text->start--; text->start < text->end && g_ascii_isdigit(*text->start); text->start++)
		*seconds += (*text->start - '0') * (unit *= 0.1);
	return true;
}

static bool take_clock(Slice *text, double *seconds)
{
	Slice rest = *text;
	double hours, minutes, zone;

	if (take_shape(&rest, "9999-99-99") || take_shape(&rest, "9999/99/99") || take_shape(&rest, "aaa 99"))
		take_one_of(&rest, "T _");
	if (!take_digits(&rest, &hours) || !take_one_of(&rest, ":") || !take_digits(&rest, &minutes) ||
	    !take_one_of(&rest, ":") || !take_digits(&rest, seconds))
		return false;
	*seconds += hours * 3600 + minutes * 60;
	take_fraction(&rest, seconds);
	if (!take_one_of(&rest, "Z") && take_one_of(&rest, "+-") && take_digits(&rest, &zone))
		take_shape(&rest, ":99");
	*text = rest;
	return true;
}

const char *line_stamp(Slice line, bool bare_seconds, double *seconds)
{
	double step;

	skip_mark(&line);
	/* Docker numbers the step, then gives the seconds. */
	if (take_one_of(&line, "#") && take_digits(&line, &step) && take_one_of(&line, " "))
		bare_seconds = true;
	bool bracket = take_one_of(&line, "[");
	while (bracket && take_one_of(&line, " +"))
		continue;
	if (!take_clock(&line, seconds)) {
		if (!take_digits(&line, seconds))
			return NULL;
		bool fraction = take_fraction(&line, seconds);
		bool unit = bracket && take_one_of(&line, "s");
		bool tab = line.start < line.end && *line.start == '\t';
		if (!unit && !(fraction && (bracket || tab || bare_seconds)))
			return NULL;
	}
	if (bracket && !take_one_of(&line, "]"))
		return NULL;
	take_one_of(&line, ":");
	return line.start == line.end || take_one_of(&line, " \t") ? line.start : NULL;
}

/* "[rccl configure] ", but not "[ 43%] " or "[ERROR] ". */
static bool take_tag(Slice *text)
{
	const char *close = memchr(text->start, ']', MIN(slice_size(*text), 60));
	bool has_lower_case = false;

	if (!close || *text->start != '[')
		return false;
	for (const char *at = text->start; at < close; at++)
		has_lower_case |= g_ascii_islower(*at);
	if (has_lower_case)
		text->start = close + 1;
	return has_lower_case;
}

Slice line_without_tags(Slice line)
{
	do
		line = slice_trim(line);
	while (take_tag(&line) || take_shape(&line, "| "));
	return line;
}

/* The file name that ends at `end`: it has a dot or a slash, and a letter. */
static bool file_before(Slice line, const char *end, Slice *file)
{
	bool has_separator = false, has_letter = false;
	const char *at = end;

	for (; at > line.start && (g_ascii_isalnum(at[-1]) || strchr("/._-+~@<>$\\", at[-1])); at--) {
		has_separator |= at[-1] == '.' || at[-1] == '/';
		has_letter |= g_ascii_isalpha(at[-1]);
	}
	*file = (Slice){ at, end };
	bool is_address = end - at > 2 && at[0] == '/' && at[1] == '/';
	return has_separator && has_letter && !is_address;
}

bool line_place(Slice line, Slice *file, int *number)
{
	for (const char *at = line.start; (at = memchr(at, ':', line.end - at)); at++) {
		Slice rest = { at + 1, line.end };
		double digits;
		if (take_digits(&rest, &digits) && digits < G_MAXINT &&
		    (rest.start == rest.end || take_one_of(&rest, ": ,)")) && file_before(line, at, file)) {
			*number = (int)digits;
			return true;
		}
	}
	return false;
}
