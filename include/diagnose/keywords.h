/* Finds any of many keywords in a text, at a cost that hardly depends on how many
 * there are. It keeps the rules' regular expressions away from nearly all of a log. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
	KEYWORD_LEAST = 4
};

typedef struct Keywords Keywords;

Keywords *keywords_new(void);
void keywords_free(Keywords *keywords);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keywords, keywords_free)

void keywords_add(Keywords *keywords, const char *word, bool any_case, guint id);

/* The first place in [from, to) where a keyword is met, or NULL. The keyword may reach out as far as
 * [first, last). The ids of all that are met there are appended to `ids`, an array of guint. */
const char *keywords_find(const Keywords *keywords, const char *first, const char *from, const char *to,
			  const char *last, GArray *ids);

/* Plain texts, one of which is in every match of a regular expression. NULL unless each has at least
 * KEYWORD_LEAST characters, and for a pattern with \Q, \c, (?x), a comment or a verb. */
GPtrArray *keywords_of_pattern(const char *pattern);

bool pattern_may_ignore_case(const char *pattern);

/* The last character of the class that `at` opens, or of the pattern. */
const char *pattern_end_of_class(const char *at);
