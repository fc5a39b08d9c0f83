/* JSON documents, on top of jansson. Getters take NULL and values of the wrong type. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Declares `item` and runs over an array with it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name that it declares */
#define document_each(item, array)                                                                           \
	for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                         \
		for (json_t * item; ((item) = json_array_get(array, item##_index)); item##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL if there is no such string. */
const char *document_string(const json_t *object, const char *key);
/* "" if there is no such string. */
const char *document_text(const json_t *object, const char *key);
int64_t document_integer(const json_t *object, const char *key);
bool document_flag(const json_t *object, const char *key);
/* The strings of an array. */
GStrv document_strings(const json_t *array);
/* The keys of an object, in byte order. */
GStrv document_sorted_keys(const json_t *object);

/* A JSON string in which invalid UTF-8 is replaced; JSON's null for NULL. */
json_t *document_new_string(const char *text);
json_t *document_new_strings(const char *const *strings);

/* NULL removes the key. */
void document_set_string(json_t *object, const char *key, const char *text);
void document_set_integer(json_t *object, const char *key, int64_t number);

/* The array or object at `key`, which is added if it is absent. Borrowed. */
json_t *document_array(json_t *object, const char *key);
json_t *document_object(json_t *object, const char *key);

/* SHA-256 of the document, whatever the order of its keys. */
char *document_digest(const json_t *document);

/* A file that is not JSON, or is past `limit` bytes, is bad input. */
json_t *document_load(const char *path, size_t limit, GError **error);

/* The bytes that it takes in a file. */
size_t document_size(const json_t *document);

/* The text that document_save() writes. */
char *document_format(const json_t *document);

/* Replaces the file atomically. */
bool document_save(const json_t *document, const char *path, GError **error);
