/* The two steps from names to packages in the store. */
#pragma once

#include "root/stage0/apt.h"
#include "root/stage0/names.h"
#include "root/stage0/package.h"

typedef struct {
	const Profile *profile;
	const Stage0Rules *rules;
	Apt *apt;
	DebianIndex *index;
	Reporter *reporter;
	bool is_complete; /* the names are those of a whole root, so one of Debian's brings no headers along
			   */
} Stage0Source;

static inline Stage0Names stage0_source_names(const Stage0Source *source)
{
	return (Stage0Names){ source->rules, source->index };
}

/* A package without relations, still to be made. `debian` is NULL for one of stage 0's own. */
Stage0Package *stage0_package_new(const Stage0Source *source, const char *name, const char *version,
				  const DebianPackage *debian);

/* The Stage0Packages for these results of stage0_wish(), sorted by name. They borrow from `source`.
 * What the names in the profile's Base bring in does not depend on the other names. */
GPtrArray *stage0_choose(const Stage0Source *source, const char *const *wishes, GError **error);

/* {name, version, provides[], depends[]} of what stage0_choose() may make for these dependencies. apt is not
 * asked, so every alternative of a dependency is among them. */
json_t *stage0_list_offers(const Stage0Source *source, const char *const *dependencies);

/* Sets each package's `made`. Those that the store lacks are downloaded and converted by child processes. */
bool stage0_make(const Stage0Source *source, const GPtrArray *packages, GError **error);
