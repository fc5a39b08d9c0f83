/* `build` for several recipes or hosts, or with a local repository. */
#pragma once

#include "cli/build_options.h"
#include "driver/request/build_request.h"

typedef struct {
	char *local_repo;
	int slots;
	gboolean rebuild;
} FarmFlags;

void farm_flags_clear(FarmFlags *flags);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FarmFlags, farm_flags_clear)

/* `plan` has these too. */
/* clang-format off */
#define FARM_OPTIONS(flags)                                                            \
	{ "local-repo", 0, 0, G_OPTION_ARG_FILENAME, &(flags).local_repo,              \
	  "A pacman repository here, to build against and to add results to", "DIR" }, \
	{ "rebuild", 0, 0, G_OPTION_ARG_NONE, &(flags).rebuild,                        \
	  "Leave out no recipe that a repository holds" },                             \
	{ "slots", 0, 0, G_OPTION_ARG_INT, &(flags).slots,                             \
	  "Jobs at once on a host that has no Slots setting (default: 1)", "N" }
/* clang-format on */

bool build_farm_is_wanted(const BuildOptions *options, const FarmFlags *flags);

/* Returns the exit status. */
int build_farm(const BuildOptions *options, const FarmFlags *flags, GError **error);

/* Borrows from both. */
BuildSettings build_options_settings(const BuildOptions *options, const Profile *profile);

/* The Hosts of -H, or this machine. */
GPtrArray *build_farm_hosts(const BuildOptions *options, GError **error);

/* The profile of -p or -a, or else the default for the first of the hosts that answers. */
Profile *build_farm_profile(const BuildOptions *options, const GPtrArray *hosts, GError **error);
