#include "cli/view/terminal_filter.h"

#include <string.h>

#define ESCAPE '\033'
#define REPLACEMENT "\xef\xbf\xbd"

static void hold(TerminalFilter *filter, char byte)
{
	if (filter->held_size < sizeof(filter->held) - 1)
		filter->held[filter->held_size++] = byte;
	filter->held[filter->held_size] = '\0';
}

static void take_text(TerminalFilter *filter, unsigned char byte, GString *safe)
{
	filter->state = FILTER_TEXT;
	filter->held_size = 0;
	filter->held[0] = '\0';
	if (byte == ESCAPE) {
		filter->state = FILTER_ESCAPE;
	} else if (byte == '\r') {
		filter->state = FILTER_RETURN;
		g_string_append_c(safe, '\n');
	} else if (byte >= 0xc2 && byte <= 0xf4) {
		filter->state = FILTER_CHARACTER;
		hold(filter, byte);
	} else if (byte >= 0x80) {
		g_string_append(safe, REPLACEMENT);
	} else if (g_ascii_isprint(byte) || byte == '\n' || byte == '\t') {
		g_string_append_c(safe, byte);
	}
}

static void take_character(TerminalFilter *filter, unsigned char byte, GString *safe)
{
	if ((byte & 0xc0) != 0x80) {
		g_string_append(safe, REPLACEMENT);
		take_text(filter, byte, safe);
		return;
	}
	hold(filter, byte);
	if (filter->held_size < (size_t)g_utf8_skip[(unsigned char)filter->held[0]])
		return;
	filter->state = FILTER_TEXT;
	if (!g_utf8_validate(filter->held, -1, NULL))
		g_string_append(safe, REPLACEMENT);
	else if (!g_unichar_iscntrl(g_utf8_get_char(filter->held)))
		g_string_append(safe, filter->held);
}

static void take_escape(TerminalFilter *filter, unsigned char byte, GString *safe)
{
	if (!g_ascii_isprint(byte))
		take_text(filter, byte, safe);
	else if (byte == '[')
		filter->state = FILTER_CONTROL;
	else if (strchr("]PX^_", byte))
		filter->state = FILTER_STRING;
	else if (byte >= '0')
		filter->state = FILTER_TEXT;
}

static void take_control(TerminalFilter *filter, unsigned char byte, GString *safe)
{
	if (!g_ascii_isprint(byte)) {
		take_text(filter, byte, safe);
	} else if (byte < '@') {
		hold(filter, byte);
	} else {
		filter->state = FILTER_TEXT;
		if (filter->colours && byte == 'm' &&
		    strspn(filter->held, "0123456789;:") == filter->held_size)
			g_string_append_printf(safe, "\033[%sm", filter->held);
	}
}

static void take(TerminalFilter *filter, unsigned char byte, GString *safe)
{
	switch (filter->state) {
	case FILTER_RETURN:
		if (byte == '\n')
			filter->state = FILTER_TEXT;
		else if (byte != '\r')
			take_text(filter, byte, safe);
		break;
	case FILTER_TEXT:
		take_text(filter, byte, safe);
		break;
	case FILTER_CHARACTER:
		take_character(filter, byte, safe);
		break;
	case FILTER_ESCAPE:
		take_escape(filter, byte, safe);
		break;
	case FILTER_CONTROL:
		take_control(filter, byte, safe);
		break;
	case FILTER_STRING:
		/* A line break ends it too, or one stray byte would hide the rest of a log. */
		if (byte == '\a' || byte == ESCAPE || byte == '\n')
			take_text(filter, byte, safe);
		break;
	}
}

void terminal_filter_feed(TerminalFilter *filter, const char *data, size_t size, GString *safe)
{
	for (size_t at = 0; at < size;) {
		size_t end = at;
		while (filter->state == FILTER_TEXT && end < size &&
		       (g_ascii_isprint(data[end]) || data[end] == '\n'))
			end++;
		g_string_append_len(safe, data + at, end - at);
		if (end < size)
			take(filter, data[end++], safe);
		at = end;
	}
}
