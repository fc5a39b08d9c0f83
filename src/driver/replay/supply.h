/* The files that a replay needs, and getting them to a host. */
#pragma once

#include "driver/replay/past_build.h"

/* A need is a File with call_urls and these. */
TEXT_FIELD(need_kind, "kind"); /* "package", "source", "profile", or the name of a request's input */
OBJECT_FIELD(need_package, "package");

/* The files of a request's trees and of its pinned packages and sources. */
json_t *supply_list_needs(const json_t *request);

/* Puts the files into the host's store: from the driver, from their servers or the profile's archive, from
 * the host that the job ran on, or by converting Debian's packages again. Returns the needs that could not
 * be met. */
json_t *supply_host(PastBuild *past, Connection *connection, const json_t *request, const json_t *needs,
		    GError **error);

/* "  package  cmake-3.31-1-riscv64.pkg.tar.zst" for each need, each line after a line break. */
char *supply_describe(const json_t *needs);

/* Removes the needs of that kind, and says whether there were any. */
bool supply_drop(json_t *needs, const char *kind);
