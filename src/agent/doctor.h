/* Tries what a build needs of this host. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

/* Takes {machine, required, launcher, keyrings[], stage0}: the target's name, whether lacking it is a
 * failure, and what the profile needs. Returns an array of checks (model/checkup.h). It enters the sandbox's
 * identity, so it needs a process of its own. */
json_t *doctor_examine(const json_t *wishes);
