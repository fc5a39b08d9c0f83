/* The files of its own folder that a recipe names, as far as its text shows without running it. */
#pragma once

#include "base/error.h"

typedef struct {
	GPtrArray *paths;      /* relative, as patterns of fnmatch(3) */
	GPtrArray *included;   /* those that it reads as scripts */
	GHashTable *variables; /* NULL for one with no single, plain value */
	bool roams;	       /* it works in $startdir as a whole */
	bool is_incomplete;    /* it may have sources whose names only bash can tell */
} Mentions;

Mentions *mentions_new(void);
void mentions_free(Mentions *mentions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mentions, mentions_free)

/* Adds sources, install and changelog files, what is read with `.`, `cat` or `<`, and paths in $startdir. */
void mentions_read_script(Mentions *mentions, const char *text);

/* Adds every word outside comments. */
void mentions_read_words(Mentions *mentions, const char *text);

void mentions_add_path(Mentions *mentions, const char *path);

bool mentions_have(const Mentions *mentions, const char *path);
bool mentions_have_below(const Mentions *mentions, const char *folder);
