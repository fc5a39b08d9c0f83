/* The repositories that stand behind the one that is checked. */
#pragma once

#include "repo/database.h"

/* Embed this first in a larger struct. */
typedef struct Backdrop Backdrop;
struct Backdrop {
	const char *arch;
	GStrv base; /* what every system has */

	/* Adds to `set` at least what satisfies its packages and `dependencies`. The repository called
	 * `checked` is left out. */
	bool (*offer)(Backdrop *backdrop, const char *checked, const char *const *dependencies,
		      PackageSet *set, GError **error);

	/* Visits the files of at least these RepoPackages, which it has offered. */
	bool (*visit_files)(Backdrop *backdrop, const GPtrArray *packages, FileListVisitor visit, void *data,
			    GError **error);
};
