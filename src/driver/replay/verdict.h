/* Whether a replay came out as the build that it repeats. pkgferry-formats(5) lists a verdict's fields. */
#pragma once

#include "driver/replay/past_build.h"

/* `output` holds the replay's results. */
json_t *replay_verdict_of_record(PastBuild *past, const json_t *replayed, const char *output);

/* The same for a .BUILDINFO, parsed as `info`. `package` is the file that it came from, or NULL. */
json_t *replay_verdict_of_package(const json_t *info, const char *package, const json_t *replayed,
				  const char *output);

/* Whether two failed jobs met the same error, whatever its temporary names, addresses and times. In a
 * parallel build another of the errors may come first. */
bool compare_errors(const json_t *old, const json_t *new);
