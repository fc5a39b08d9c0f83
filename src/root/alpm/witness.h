/* Finds out which paths the scriptlets and hooks of an installation used. A package that has none of them can
 * later be swapped for another version without running anything again.
 *
 * `used` is an object. Its keys are the files that were opened or changed, and with a slash at the end, the
 * folders that were listed. With "/." it is a folder whose owner, mode or time was set. */
#pragma once

#include <alpm.h>

#include "base/document.h"

typedef struct Witness Witness;

/* Starts to watch the folders of what is installed. It lasts as long as the process. */
Witness *witness_new(alpm_handle_t *handle);

/* It must get each of libalpm's events. */
void witness_follow(Witness *witness, alpm_event_t *event);

/* Counts what has happened since the last event as well. JSON's null if it may have missed something. */
json_t *witness_finish(Witness *witness);

/* Checks that the root would be the same had it been made with the transaction's packages in place of the
 * installed ones of their names. The error says what stands against it. */
bool witness_check_swap(alpm_handle_t *handle, const json_t *used, GError **error);
