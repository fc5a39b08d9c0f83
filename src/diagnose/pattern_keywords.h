/* Reads a regular expression for the plain texts without which it cannot match. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Plain texts, one of which is in every match. NULL unless each has at least KEYWORD_LEAST characters, and
 * for a pattern with \Q, \c, (?x), a comment or a verb. */
GPtrArray *keywords_of_pattern(const char *pattern);

bool pattern_may_ignore_case(const char *pattern);

/* The last character of the class that `at` opens, or of the pattern. */
const char *pattern_end_of_class(const char *at);
