#include "words.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	STATUS_CANNOT_RUN = 126,
	FIRST_CAPACITY = 128,
};

void die(const char *what)
{
	dprintf(STDERR_FILENO, "pkgferry's dispatcher: %s: %s\n", what, strerror(errno));
	_exit(STATUS_CANNOT_RUN);
}

void words_add(Words *words, const char *word)
{
	if (words->count + 2 > words->capacity) {
		words->capacity = words->capacity ? 2 * words->capacity : FIRST_CAPACITY;
		char **items = reallocarray(words->items, words->capacity, sizeof(*items));
		if (!items)
			die("no memory");
		words->items = items;
	}
	words->items[words->count++] = (char *)word;
	words->items[words->count] = NULL;
}

void words_add_all(Words *words, char *const *more)
{
	for (; more && *more; more++)
		words_add(words, *more);
}

/* Unquotes the word at `text` in place, and returns where the rest starts. */
static char *cut_word(char *text)
{
	char *out = text;
	char quote = '\0';

	for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
		if (*text == '\\' && text[1])
			*out++ = *++text;
		else if (*text == quote)
			quote = '\0';
		else if (!quote && (*text == '\'' || *text == '"'))
			quote = *text;
		else
			*out++ = *text;
	}
	char *rest = *text ? text + 1 : text;
	*out = '\0';
	return rest;
}

void words_split(Words *words, char *text)
{
	while (*text) {
		if (isspace((unsigned char)*text)) {
			text++;
			continue;
		}
		words_add(words, text);
		text = cut_word(text);
	}
}

char *words_join(char *const *words)
{
	size_t size = 1;

	for (char *const *word = words; *word; word++)
		size += strlen(*word) + 1;
	char *text = calloc(size, 1);
	if (!text)
		die("no memory");
	for (char *end = text; *words; words++) {
		end = stpcpy(end, *words);
		if (words[1])
			*end++ = ' ';
	}
	return text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		die("no memory");
	return text;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
