/* A growing, NULL-terminated vector of strings. The dispatcher soon becomes another program, so it frees
 * nothing, and ends if memory runs out. */
#pragma once

#include <stddef.h>

typedef struct {
	char **items;
	size_t count;
	size_t capacity;
} Words;

/* These borrow the strings. */
void words_add(Words *words, const char *word);
void words_add_all(Words *words, char *const *more);

/* Adds the words of a response file's text, which it cuts up in place. Quotes and backslashes are gcc's. */
void words_split(Words *words, char *text);

/* New strings. */
char *words_join(char *const *words);
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Says why on standard error, and exits as a shell does for a command that cannot run. */
_Noreturn void die(const char *what);
