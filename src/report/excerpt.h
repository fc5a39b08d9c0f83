/* As much of a log as a browser shows at ease. */
#pragma once

#include "base/document.h"

enum {
	EXCERPT_HEAD = 500,	   /* lines at the start */
	EXCERPT_AROUND_KEY = 1500, /* on each side of the key line */
	EXCERPT_TAIL = 2500,
	EXCERPT_LINE_BYTES = 2000,
	EXCERPT_KEY_LINE_BYTES = 20000,
};

/* An array of {first, lines[]} in valid UTF-8. Lines count from 1; a `key_line` of 0 is none. */
json_t *excerpt_parts(const char *log, size_t size, int64_t key_line);
