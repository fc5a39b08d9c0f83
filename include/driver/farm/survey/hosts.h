/* The part of a survey that needs hosts: a PKGBUILD is a program, and the repositories are the hosts' to
 * reach. */
#pragma once

#include "driver/farm/hosts.h"
#include "driver/farm/survey/survey.h"
#include "driver/request/build_request.h"

/* Makes each recipe's request and learns its metadata, port applied, through describe jobs on all FarmHosts
 * that can run them. The driver caches the answers. A recipe that makepkg cannot read gets a `fault`; a
 * folder that cannot be sent is the error. `own_folders` are the local repository and the output folder, or
 * NULL: they are no part of a recipe that they lie in. */
bool survey_describe(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
		     const char *const own_folders[2], Reporter *reporter, GError **error);

/* Notes the packages of -I, and asks the first FarmHost that can tell what the profile's repositories offer
 * to the recipes and to the local repository's packages. `local_repo` may be NULL. */
bool survey_ask_repositories(Survey *survey, const BuildSettings *settings, const GPtrArray *hosts,
			     const char *local_repo, Reporter *reporter, GError **error);
