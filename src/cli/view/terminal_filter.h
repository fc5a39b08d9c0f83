/* Makes any bytes safe for a terminal. Text, tabs and line breaks pass, and colours if they are wanted.
 * Other escape sequences and control characters are dropped, a lone carriage return becomes a line
 * break, and invalid UTF-8 is replaced. Input may be cut anywhere. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Starts as zeroes, but for `colours`. */
typedef struct {
	bool colours;
	enum {
		FILTER_TEXT,
		FILTER_RETURN,	  /* after a carriage return */
		FILTER_CHARACTER, /* inside a UTF-8 sequence */
		FILTER_ESCAPE,
		FILTER_CONTROL, /* after ESC [ */
		FILTER_STRING,	/* after ESC ] and the like, up to BEL or ESC \ */
	} state;
	char held[64];
	size_t held_size;
} TerminalFilter;

void terminal_filter_feed(TerminalFilter *filter, const char *data, size_t size, GString *safe);
