/* Decides whether a twin may stand in for one call of its program. In doubt, it may not. */
#pragma once

#include "routing.h"
#include "words.h"

/* One exec of a program of the target. */
typedef struct {
	const char *path;    /* as it was given to execve(2) */
	const char *program; /* the same, canonical */
	char **argv;
} Call;

/* Adds the call's arguments, and the words of the files that hold more. False if one cannot be read. */
bool rules_read_arguments(const Twin *twin, const Call *call, Words *arguments);

bool rules_allow(const Routing *routing, const Twin *twin, const Call *call);
