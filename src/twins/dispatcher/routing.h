/* Reads a routing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "twins/routing.h"

/* A run of whole entries. */
typedef struct {
	const char *start;
	const char *end;
} Entries;

typedef struct {
	Entries general;
	Entries parts;
} Routing;

/* A program that has a twin. */
typedef struct {
	Entries part;
	const char *path; /* of the twin */
} Twin;

/* Declares `value` and runs over the values of a key. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `value` is a name that it declares */
#define routing_each(value, entries, key)                                                                    \
	for (const char *value = routing_get(entries, key); value; value = routing_next(entries, key, value))
/* NOLINTEND(bugprone-macro-parentheses) */

/* False unless the data ends with a NUL. The routing borrows it. */
bool routing_parse(Routing *routing, const char *data, size_t size);

/* Maps TWINS_ROUTING for the rest of the process's life. */
bool routing_load(Routing *routing);

/* The first value of a key, and the one after `value`. NULL if there is none. */
const char *routing_get(Entries entries, const char *key);
const char *routing_next(Entries entries, const char *key, const char *value);

/* `program` is a canonical path. */
bool routing_find(const Routing *routing, const char *program, Twin *twin);

/* Resolves the links in a path, in fewer system calls than realpath(3). `resolved` has PATH_MAX bytes. */
bool path_resolve(const char *path, char *resolved);
