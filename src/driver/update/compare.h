/* A port's packages against those of its upstream, by pkgbase. */
#pragma once

#include "repo/lag.h"

typedef struct {
	const GPtrArray *upstream; /* for each repository, in order of rank, an array of RepoPackages */
	const GPtrArray *port;	   /* the same */
	GHashTable *blacklist;
	const char *ports; /* or NULL */
} Sides;

/* The entries of the document, with what blocks the most first. */
json_t *compare_sides(const Sides *sides);
