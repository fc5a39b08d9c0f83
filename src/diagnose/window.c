#include "diagnose/window.h"

#include <string.h>

enum {
	MARGIN = 64 * 1024, /* kept before and after the stretch */
	CAPACITY = 512 * 1024 - 1,
	LINE_REACH = 16 * 1024, /* how far a line is followed each way */
	JOINED_LINE = 8000,	/* with longer lines than this on average, the breaks are lost */
	SINGLE_LINE = 300,	/* a shorter log without breaks is just one line */
	USUAL_LINE = 100,
	SPLIT_REACH = 1500,
	ESCAPE_LIMIT = 512,
	CONTEXT_LINES = 12,
	CONTEXT_SIZE = 1500,
};

void window_init(Window *window, const GRegex *start)
{
	*window = (Window){
		.text = g_string_sized_new(CAPACITY),
		.line = 1,
		.start = start,
		/* Web pages drop the escape character or spell it out, and keep the rest. */
		.bare_escape =
			slice_regex("(?:\\^\\[|\\\\033|\\\\e|\\\\x1[bB]|\\xe2\\x90\\x9b|\\xef\\xbf\\xbd)?"
				    "\\[(?:\\d[\\d;]*m|m(?=\\[K)|(?<=m\\[)K|\\?25[hl])"),
		.stamp_start = slice_regex(" (?=\\d+\\.\\d[ \\t])"),
	};
}

void window_clear(Window *window)
{
	g_string_free(window->text, true);
	g_regex_unref(window->bare_escape);
	g_regex_unref(window->stamp_start);
}

size_t window_fill(Window *window, const char *data, size_t size)
{
	size = MIN(size, CAPACITY - window->text->len);
	g_string_append_len(window->text, data, size);
	return size;
}

Slice window_all(const Window *window)
{
	return (Slice){ window->text->str, window->text->str + window->cleaned };
}

/* The first byte after the escape sequence at `at`. */
static const char *skip_escape(const char *at, const char *end)
{
	end = MIN(end, at + ESCAPE_LIMIT);
	if (++at == end)
		return at;
	if (*at == ']') {
		while (at < end && !strchr("\a\033\n", *at))
			at++;
		return at < end && *at == '\a' ? at + 1 : at;
	}
	char last_inner = *at == '[' ? '?' : '/';
	for (at += *at == '['; at < end && *at >= ' ' && *at <= last_inner;)
		at++;
	return at < end && g_ascii_isgraph(*at) ? at + 1 : at;
}

/* Removes escapes and NULs in place. One that may be unfinished is left for the next time. */
static void drop_escapes(Window *window, bool last)
{
	char *to = window->text->str + window->cleaned;
	const char *from = to, *end = window->text->str + window->text->len;
	const char *limit = last ? end : end - ESCAPE_LIMIT;

	while (from < limit) {
		const char *stop = strchrnul(from, '\033');
		size_t size = MIN(stop, limit) - from;
		if (to != from)
			memmove(to, from, size);
		to += size;
		from += size;
		if (from < limit)
			from = *from ? skip_escape(from, end) : from + 1;
	}
	window->cleaned = to - window->text->str;
	g_string_erase(window->text, window->cleaned, from - to);
}

static void drop_bare_escapes(Window *window, size_t from)
{
	const char *start = window->text->str + from;
	size_t size = window->cleaned - from, sample = MIN(size, MARGIN);

	if (!memmem(start, sample, "[0m", 3) && !memmem(start, sample, "[m[K", 4))
		return;
	g_autofree char *plain = g_regex_replace_literal(window->bare_escape, start, size, 0, "", 0, NULL);
	if (!plain)
		return;
	g_string_erase(window->text, from, size);
	g_string_insert(window->text, from, plain);
	window->cleaned = from + strlen(plain);
}

/* Text copied from a web page has no-break spaces. */
static void plain_spaces(Window *window, size_t from)
{
	char *end = window->text->str + window->cleaned;
	char *to = memchr(window->text->str + from, '\xc2', window->cleaned - from);

	if (!to)
		return;
	for (const char *at = to; at < end; at++) {
		bool is_space = at[0] == '\xc2' && at + 1 < end && at[1] == '\xa0';
		*to++ = is_space ? ' ' : *at;
		at += is_space;
	}
	window->cleaned = to - window->text->str;
	g_string_erase(window->text, window->cleaned, end - to);
}

static bool has_lost_its_breaks(Slice text)
{
	size_t wanted = slice_size(text) / JOINED_LINE + 1;

	text = slice_trim(text);
	for (const char *at = text.start; wanted && (at = memchr(at, '\n', text.end - at)); at++)
		wanted--;
	return wanted > 0;
}

static void split(Window *window, const GRegex *regex, size_t from, size_t to)
{
	g_autoptr(GMatchInfo) info = NULL;
	size_t sight = MIN(window->cleaned, to + SPLIT_REACH / 4);
	int at;

	g_regex_match_full(regex, window->text->str, sight, from, 0, &info, NULL);
	while (g_match_info_matches(info) && g_match_info_fetch_pos(info, 0, &at, NULL) && (size_t)at < to) {
		window->text->str[at] = '\r';
		g_match_info_next(info, NULL);
	}
}

/* Only the text around what matters is split, as that is slow. */
static void split_around(Window *window, size_t offset)
{
	size_t from = MAX(window->split_to, offset - MIN(offset, SPLIT_REACH));
	size_t to = MIN(window->cleaned, offset + SPLIT_REACH);

	if (!window->joined || window->bare_seconds || from >= to)
		return;
	split(window, window->start, from, to);
	window->split_to = to;
}

static bool most_lines_are_stamped(Window *window)
{
	Slice line = { window->text->str, window->text->str };
	int lines = 0, stamps = 0;
	double seconds;

	for (; lines < 40 && window_next_line(window, &line); lines++)
		stamps += line_stamp(line, window->bare_seconds, &seconds) != NULL;
	return stamps * 2 > lines;
}

void window_open(Window *window, bool last)
{
	size_t fresh = window->cleaned;

	drop_escapes(window, last);
	drop_bare_escapes(window, fresh);
	plain_spaces(window, fresh);
	Slice all = window_all(window);
	if (!window->has_slid && !memchr(all.start, '\n', slice_size(all)))
		g_strdelimit(window->text->str, "\r", '\n');
	window->joined = slice_size(all) > SINGLE_LINE && has_lost_its_breaks(all);
	window->to =
		last ? window->cleaned : MAX(window->from, window->cleaned - MIN(window->cleaned, MARGIN));

	/* TheRock's logs start like this, and give seconds in front of each line. */
	if (!window->has_slid)
		window->bare_seconds =
			g_regex_match_simple("^\\W{0,4}BEGIN\\s+\\d+\\.\\d+\\s", all.start, G_REGEX_RAW, 0);
	if (window->joined && window->bare_seconds)
		split(window, window->stamp_start, fresh - MIN(fresh, USUAL_LINE), window->cleaned);
	if (!window->has_slid)
		window->stamped = window->bare_seconds || most_lines_are_stamped(window);
}

void window_slide(Window *window)
{
	size_t dropped = window->to - MIN(window->to, MARGIN);

	window_count_to(window, window->text->str + window->to);
	g_string_erase(window->text, 0, dropped);
	window->cleaned -= dropped;
	window->counted -= dropped;
	window->split_to -= MIN(window->split_to, dropped);
	window->from = window->to -= dropped;
	window->has_slid = true;
}

Slice window_line_at(Window *window, const char *at)
{
	Slice all = window_all(window);
	Slice line = { at - MIN(at - all.start, LINE_REACH), at + MIN(all.end - at, LINE_REACH) };

	split_around(window, at - all.start);
	while (window->joined && !window->bare_seconds && all.start + window->split_to < line.end &&
	       !memchr(at, '\r', all.start + window->split_to - at))
		split_around(window, window->split_to);
	for (const char *ending = window->joined ? "\r\n" : "\n\r"; *ending; ending++) {
		const char *before = memrchr(line.start, *ending, at - line.start);
		const char *after = memchr(at, *ending, line.end - at);
		line = (Slice){ before ? before + 1 : line.start, after ? after : line.end };
	}
	return line;
}

static bool is_break(char character)
{
	return character == '\n' || character == '\r';
}

void window_break_line(Window *window, Slice *line, const char *at)
{
	const char *space = memchr(at, ' ', line->end - at);

	if (space) {
		window->text->str[space - window->text->str] = '\r';
		line->end = space;
	}
}

bool window_next_line(Window *window, Slice *line)
{
	const char *at = line->end, *end = window_all(window).end;

	while (at < end && is_break(*at))
		at++;
	if (at == end)
		return false;
	*line = (Slice){ at, window_line_at(window, at).end };
	line->end += line->end == at;
	return true;
}

bool window_previous_line(Window *window, Slice *line)
{
	const char *at = line->start, *start = window->text->str;

	while (at > start && is_break(at[-1]))
		at--;
	if (at == start)
		return false;
	*line = (Slice){ window_line_at(window, at - 1).start, at };
	return true;
}

static int64_t count_breaks(const char *at, const char *end)
{
	int64_t count = 0;

	for (; at < end && (at = memchr(at, '\n', end - at)); at++)
		count++;
	return count;
}

void window_count_to(Window *window, const char *at)
{
	const char *counted = window->text->str + window->counted;

	if (at <= counted)
		return;
	int64_t breaks = count_breaks(counted, at);
	window->line += breaks;
	window->position += window->joined ? (double)(at - counted) / USUAL_LINE : (double)breaks;
	window->counted = at - window->text->str;
}

int64_t window_number_at(const Window *window, const char *at)
{
	const char *counted = window->text->str + window->counted;

	return window->line + count_breaks(counted, at) - count_breaks(at, counted);
}

Slice window_content(const Window *window, Slice line)
{
	double seconds;
	const char *rest = window->stamped ? line_stamp(line, window->bare_seconds, &seconds) : NULL;

	return slice_trim((Slice){ rest ? rest : line.start, line.end });
}

static void append_words(const Window *window, Slice line, GString *text)
{
	line = line_without_tags(window_content(window, line));
	if (slice_size(line)) {
		g_string_append_len(text, line.start, MIN(slice_size(line), CONTEXT_SIZE));
		g_string_append_c(text, ' ');
	}
}

GString *window_text_before(Window *window, Slice line)
{
	GString *text = g_string_new(NULL);
	Slice lines[CONTEXT_LINES], earlier = line;
	int count = 0;

	while (count < CONTEXT_LINES && line.start - earlier.start < CONTEXT_SIZE &&
	       window_previous_line(window, &earlier))
		lines[count++] = earlier;
	while (count)
		append_words(window, lines[--count], text);
	return text;
}

GString *window_text_from(Window *window, Slice line)
{
	GString *text = g_string_new(NULL);
	int count = 0;

	do
		append_words(window, line, text);
	while (++count < 2 * CONTEXT_LINES && text->len < CONTEXT_SIZE && window_next_line(window, &line));
	return text;
}
