/* Typed access to a JSON document that stays whole, so that fields of a later version survive.
 *
 * One line declares a field: the name of its getter, and its keys from the top down. It also declares the
 * setter NAME_set(), which makes the objects on the way. Getters take NULL and values of the wrong type. */
#pragma once

#include "base/child.h"
#include "base/document.h"

json_t *field_get(const json_t *document, const char *const *keys);

/* Takes the reference to `value`. NULL removes the field. */
void field_set(json_t *document, const char *const *keys, json_t *value);

/* The index of a word among `names`, or 0. */
unsigned field_choice(const char *const *names, const json_t *value);

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare names and types */
#define FIELD(Type, name, from_json, to_json, ...)                                                           \
	static inline Type name(const json_t *document)                                                      \
	{                                                                                                    \
		json_t *value = field_get(document, STRINGS(__VA_ARGS__));                                   \
		return from_json;                                                                            \
	}                                                                                                    \
	static inline void name##_set(json_t *document, Type value)                                          \
	{                                                                                                    \
		field_set(document, STRINGS(__VA_ARGS__), to_json);                                          \
	}                                                                                                    \
	_Static_assert(true, "a semicolon follows")

/* A text is "" where it is absent, and an optional one is NULL. */
#define TEXT_FIELD(name, ...)                                                                                \
	FIELD(const char *, name, json_string_value(value) ?: "", value ? document_new_string(value) : NULL, \
	      __VA_ARGS__)
#define OPTIONAL_FIELD(name, ...)                                                                            \
	FIELD(const char *, name, json_string_value(value), value ? document_new_string(value) : NULL,       \
	      __VA_ARGS__)
#define INTEGER_FIELD(name, ...)                                                                             \
	FIELD(int64_t, name, json_integer_value(value), json_integer(value), __VA_ARGS__)
#define FLAG_FIELD(name, ...) FIELD(bool, name, json_is_true(value), json_boolean(value), __VA_ARGS__)

/* `names` has the words in the order of the enum, whose first value stands for any other. */
#define ENUM_FIELD(Type, names, name, ...)                                                                   \
	FIELD(Type, name, (Type)field_choice(names, value), json_string((names)[value]), __VA_ARGS__)

/* The getter lends, and the setter takes the reference. NAME_open() adds an empty one if there is none. */
#define CONTAINER_FIELD(name, is_kind, make, ...)                                                            \
	FIELD(json_t *, name, value, value, __VA_ARGS__);                                                    \
	G_GNUC_UNUSED static inline json_t *name##_open(json_t *document)                                    \
	{                                                                                                    \
		if (!is_kind(name(document)))                                                                \
			name##_set(document, make());                                                        \
		return name(document);                                                                       \
	}                                                                                                    \
	_Static_assert(true, "a semicolon follows")
#define ARRAY_FIELD(name, ...) CONTAINER_FIELD(name, json_is_array, json_array, __VA_ARGS__)
#define OBJECT_FIELD(name, ...) CONTAINER_FIELD(name, json_is_object, json_object, __VA_ARGS__)

/* Declares `item` as the struct that `read` makes of each object of an array. It has a member `document`. */
#define field_each(Type, read, item, array)                                                                  \
	for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                         \
		for (Type item; (item = read(json_array_get(array, item##_index))).document; item##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */
