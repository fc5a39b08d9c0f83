/* What changed between a package's last good build and its failure, as far as a site may say. */
#pragma once

#include "report/summaries.h"

/* {version, finished, changes[]{kind, name, old, new}, unknown[]}, where the first two are the good build's.
 * `old` or `new` is absent for a side that lacks the thing, and true where the value is a digest or may be
 * private. `unknown` has the kinds that one of the jobs did not get to note. NULL if a record has gone. */
json_t *regression_describe(const Summary *good, const Summary *failed);
