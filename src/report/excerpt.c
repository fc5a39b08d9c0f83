#include "report/excerpt.h"

#include <string.h>

static size_t line_length(const char *log, size_t size, size_t at)
{
	const char *end = memchr(log + at, '\n', size - at);

	return end ? (size_t)(end - log) - at : size - at;
}

static json_t *shown_line(const char *line, size_t length, size_t most)
{
	size_t kept = MIN(length, most);

	while (kept < length && kept + 3 > most && (line[kept] & 0xc0) == 0x80)
		kept--;
	g_autofree char *text = g_utf8_make_valid(line, kept);
	return kept < length ? json_sprintf("%s [%zu more bytes]", text, length - kept) : json_string(text);
}

json_t *excerpt_parts(const char *log, size_t size, int64_t key_line)
{
	json_t *parts = json_array();
	json_t *lines = NULL;
	int64_t total = 0, number = 1;

	for (size_t at = 0; at < size; at += line_length(log, size, at) + 1)
		total++;
	bool has_key = key_line > 0 && key_line <= total;
	for (size_t at = 0, length; at < size; at += length + 1, number++) {
		length = line_length(log, size, at);
		bool near_key = has_key && ABS(number - key_line) <= EXCERPT_AROUND_KEY;
		if (!near_key && number > EXCERPT_HEAD && number <= total - EXCERPT_TAIL) {
			lines = NULL;
			continue;
		}
		if (!lines) {
			lines = json_array();
			json_array_append_new(
				parts, json_pack("{sI so}", "first", (json_int_t)number, "lines", lines));
		}
		size_t most = number == key_line ? EXCERPT_KEY_LINE_BYTES : EXCERPT_LINE_BYTES;
		json_array_append_new(lines, shown_line(log + at, length, most));
	}
	return parts;
}
