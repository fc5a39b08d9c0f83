/* git clones in $SRCDEST. */
#pragma once

#include "base/reporter.h"
#include "recipe/sources.h"

/* Sends the clone at `path` with the request, if it can serve the source. Only its objects and references
 * travel: its configuration may hold passwords. */
void clones_offer(json_t *request, const Source *source, const char *path, Reporter *reporter);
