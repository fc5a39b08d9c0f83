/* Runs a function in another process, and carries its reports, its result and its error back. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

/* Returns a new reference, or NULL with the error set. */
typedef json_t *RelayFunction(void *data, Reporter *reporter, GError **error);

/* Forks, calls the function there and waits. The child dies with this thread. */
json_t *relay_call(RelayFunction *function, void *data, Reporter *reporter, GError **error);

/* The halves of relay_call, for callers that make the process themselves. */

/* In the child: calls the function and writes to the channel. */
void relay_serve(int channel, RelayFunction *function, void *data);
void relay_send_error(int channel, const GError *error);

/* In the parent: reads the channel, and raw output from `output` (or -1), until both end. False if the
 * child sent an error. `*result` stays NULL if it sent none. */
bool relay_collect(int channel, int output, Reporter *reporter, json_t **result, GError **error);
