/* Writes a patch anew, in the form of the one that it replaces. */
#pragma once

#include "base/document.h"
#include "port/patch.h"

/* Whether a patch can turn one entry of a tree into the other. Either may be NULL. */
bool patch_can_change(const json_t *old_entry, const json_t *new_entry);

/* The patch that turns the tree `before` into `after`, or "" if they are the same. It has the messages, the
 * order, the prefixes and the renames of `model`. */
char *patch_write(const Patch *model, const json_t *before, const json_t *after, GError **error);
