/* Finds out which paths the scriptlets and hooks of an installation used. A package that has none of them can
 * later be swapped for another version without running anything again. */
#pragma once

#include "base/usage_watch.h"
#include "root/alpm/alpm.h"

/* Starts to watch the folders of what is installed, under their real paths. */
void witness_start(UsageWatch *watch, alpm_handle_t *handle);

/* It must get each of libalpm's events. */
void witness_follow(UsageWatch *watch, alpm_event_t *event);

/* Returns the watch's `used`, with what has happened since the last event; or JSON's null if it may have
 * missed something. */
json_t *witness_finish(UsageWatch *watch);

/* Checks that the root would be the same had it been made with the transaction's packages in place of the
 * installed ones of their names. The error says what stands against it. */
bool witness_check_swap(alpm_handle_t *handle, const Installation *installation, GError **error);
