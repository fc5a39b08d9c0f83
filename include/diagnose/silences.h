/* The longest times that passed between one line of a log and the next. */
#pragma once

#include <stdint.h>

#include "diagnose/line.h"

typedef struct {
	double seconds;
	int64_t line; /* the line before the silence */
	char *text;
} Silence;

typedef struct {
	guint limit;
	GArray *longest; /* of Silence, the longest first */
} Silences;

void silences_init(Silences *silences, guint limit);
void silences_clear(Silences *silences);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Silences, silences_clear)

/* Whether a silence that long would be kept. */
bool silences_want(const Silences *silences, double seconds);

void silences_add(Silences *silences, double seconds, int64_t line, Slice text);
