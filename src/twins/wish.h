/* What a candidate needs in the twin root, and how each part of that can be had. */
#pragma once

#include "twins/twins.h"

/* Of a wished Package: the name in the build's root. */
TEXT_FIELD(wished_for, "for");

/* Packages here have only the name of the twin, and the version and the architecture that the root has. */
typedef struct {
	const Candidate *candidate;
	json_t *tools;	   /* Packages to be found; NULL if only its recipe can serve it */
	json_t *libraries; /* Packages that the tools load */
	json_t *own;	   /* orders for the packages that are not the distribution's */
	json_t *recipe;	   /* the order for its recipe, or NULL */

	/* The choice. */
	char *refusal;
	bool uses_recipe;
	bool uses_archive;
	bool is_hopeless; /* no twin that could be made would help */
} Wish;

/* The wishes of the candidates that are not refused and that `root` has, which may be the build's base. */
GArray *wishes_list(const Twins *twins, const Root *root);

void wish_refuse(Wish *wish, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The orders for the made twins that the choice rests on, and the entries of those that are made. */
json_t *wish_orders(const Wish *wish);
json_t *wish_made(const Wish *wish);

/* The names that its entry's packages have in the twin root. */
GStrv wish_twin_packages(const Wish *wish);

/* All that the choice depends on besides the repositories. */
json_t *wish_describe(const Wish *wish);
