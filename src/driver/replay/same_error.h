#pragma once

#include "base/document.h"

/* Whether two failed jobs met the same error, whatever its temporary names, addresses and times. In a
 * parallel build another of the errors may come first. */
bool compare_errors(const json_t *old, const json_t *new);
