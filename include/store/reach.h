/* Whether this machine could download at all, for doctor. */
#pragma once

#include "base/error.h"

/* Connects to the URL's server, or to its proxy, for a few seconds at most. It sends no request. */
bool reach_server(const char *url, GError **error);

/* Whether the kernel has a default route. */
bool reach_has_way_out(void);
