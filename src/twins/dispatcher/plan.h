/* Reads a plan. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "twins/plan.h"

/* A run of whole entries. */
typedef struct {
	const char *start;
	const char *end;
} Entries;

typedef struct {
	Entries general;
	Entries parts;
} Plan;

/* A program that has a twin. */
typedef struct {
	Entries part;
	const char *path; /* of the twin */
} Twin;

/* Declares `value` and runs over the values of a key. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `value` is a name that it declares */
#define plan_each(value, entries, key)                                                                       \
	for (const char *value = plan_get(entries, key); value; value = plan_next(entries, key, value))
/* NOLINTEND(bugprone-macro-parentheses) */

/* False unless the data ends with a NUL. The plan borrows it. */
bool plan_parse(Plan *plan, const char *data, size_t size);

/* Maps TWINS_PLAN for the rest of the process's life. */
bool plan_load(Plan *plan);

/* The first value of a key, and the one after `value`. NULL if there is none. */
const char *plan_get(Entries entries, const char *key);
const char *plan_next(Entries entries, const char *key, const char *value);

/* `program` is a canonical path. */
bool plan_find(const Plan *plan, const char *program, Twin *twin);

/* Resolves the links in a path, in fewer system calls than realpath(3). `resolved` has PATH_MAX bytes. */
bool path_resolve(const char *path, char *resolved);
