/* The twins that a profile has on a host, for `pkgferry twins` and `plan`. */
#pragma once

#include "driver/request/build_options.h"

/* Chooses them for the base root with the packages that the options name, or else with those of the last
 * build that lacked a twin. With `makes`, it first makes those that are missing. Returns what a record has as
 * its twins, with the outcome of each order in `orders`. */
json_t *twins_overview(const BuildOptions *options, bool makes, Connection *connection, GError **error);

/* Notes what such a build had in its root. */
void twins_overview_remember(const json_t *record);

/* The outcomes of the orders for the base root with the tools of -I and of --local-repo, but for those whose
 * names are keys of `ignored`. It makes nothing. */
json_t *twins_lacking(const BuildOptions *options, const Profile *profile, const json_t *ignored,
		      Connection *connection, GError **error);

/* The names of those Packages that the profile's table has a twin for. */
GPtrArray *twins_tools_among(const Profile *profile, const json_t *packages, GError **error);
