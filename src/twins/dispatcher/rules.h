/* Decides whether a twin may stand in for one call of its program. In doubt, it may not. */
#pragma once

#include "routing.h"
#include "words.h"

#define RULE_NO_TWIN "it has no twin"

/* One exec of a program of the target. */
typedef struct {
	const char *path;    /* as it was given to execve(2) */
	const char *program; /* the same, canonical */
	char **argv;
	bool is_building; /* see Runs */
} Call;

/* Adds the call's arguments, and the words of the files that hold more. False if one cannot be read. */
bool rules_read_arguments(const Twin *twin, const Call *call, Words *arguments);

/* The rule that keeps the call emulated, in words; or NULL if the twin may run. */
const char *rules_object(const Routing *routing, const Twin *twin, const Call *call);
