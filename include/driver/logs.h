/* Logs where devtools leaves them: in $LOGDEST, else with the other results. */
#pragma once

#include "driver/connection.h"

/* Fetches the record's `step_logs`, which a later build of that version overwrites, and gives $LOGDEST a
 * copy of the job's log from `output`. */
bool logs_deliver(Connection *connection, const json_t *record, const char *output, GError **error);
