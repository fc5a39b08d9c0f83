/* Stage 0: a pacman repository made on demand from Debian's packages. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"

#define STAGE0_REPOSITORY "stage0"
#define STAGE0_PACKAGER "pkgferry stage 0"
#define STAGE0_NAMES_ADVICE                                                                                  \
	"To map a name, add the line 'NAME DEBIAN-PACKAGE...' to a file in names.d/ of your own profile."

/* Makes a repository for these dependencies (Arch's or Debian's names, maybe with versions) and all that
 * they need, and returns the path of its database in the cache. The database gives each package's
 * SHA256SUM, and the package is in the store. A name that Debian lacks is left out, for libalpm to report.
 * `refresh` asks for new package lists, however young the cached ones are. Jobs may call this at once. */
char *stage0_provide(const Profile *profile, const char *const *dependencies, bool refresh,
		     Reporter *reporter, GError **error);

/* For a profile that names no Mirror. */
char *stage0_default_mirror(void);

/* What Debian can serve for these dependencies, as stage0_list_offers() lists it. It downloads only the
 * libraries whose sonames are asked for with a version. */
json_t *stage0_offers(const Profile *profile, const char *const *dependencies, GError **error);

/* stage0_provide() for the names in a list of packages, such as a record's `installed`. */
char *stage0_provide_packages(const Profile *profile, const json_t *packages, Reporter *reporter,
			      GError **error);

/* By name, a sentence on each of these dependencies whose name Debian does not serve. */
json_t *stage0_explain(const Profile *profile, const char *const *dependencies);

/* For each package of a database that stage0_provide() made, the names of the porter's that would evict it.
 */
json_t *stage0_rivals(const char *database);
GStrv stage0_rival_names(const json_t *rivals);

/* Rewrites a copy of that database for a porter who has the rivals `own`. What is `asked` for stays. */
bool stage0_evict(const char *database, const json_t *rivals, const char *const *own,
		  const char *const *asked, GError **error);
