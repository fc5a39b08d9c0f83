/* A record as a status page offers it to strangers, for a replay. */
#pragma once

#include "model/record.h"

/* Only such a record has it: the Files that lie beside it, each named by its digest. */
ARRAY_FIELD(record_offered, "offered");

/* Why what the job was given or made must not be published, as the end of a sentence; or NULL. */
const char *record_private_reason(const json_t *record);

/* A copy that has of the environment, the options and the inputs only what a replay elsewhere uses. */
json_t *record_public_copy(const json_t *record);

/* Whether the job got as far as a whole root, so that `installed` is all that its build needs. */
bool record_has_root(const json_t *record);
