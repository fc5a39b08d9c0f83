#pragma once

#include "base/document.h"

/* The request's `rules` tree: the user's rule files, then those that ship. A bad rule is refused here, not
 * after the build. */
json_t *sent_rules_tree(GError **error);
