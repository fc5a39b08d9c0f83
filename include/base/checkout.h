/* What git tracks and ignores in a folder. A set holds paths from `top` down, and owns them. */
#pragma once

#include "base/error.h"

bool checkout_surrounds(const char *folder);

/* Adds the tracked files of the folder `below`, and the folders on the way to them. */
bool checkout_add_tracked(GHashTable *set, const char *top, const char *below, GError **error);

/* Adds the untracked files and folders that git ignores. `is_all` says whether the folder is itself one. */
bool checkout_add_ignored(GHashTable *set, const char *top, const char *below, bool *is_all, GError **error);

/* A new set of those. Where git cannot tell, it covers everything. */
GHashTable *checkout_ignored_in(const char *folder);

/* Whether the set has the path or a folder above it. */
bool checkout_covers(GHashTable *ignored, const char *path);
