/* Runs a compiler's call both ways, and compares the exit status, the output and the files written. */
#pragma once

#include "rules.h"

/* Returns if they agree, with the files as they were and standard input rewound, so that the call can
 * run for good. Otherwise reports the command and exits. `runs` may be NULL. */
void audit_call(const Routing *routing, const Twin *twin, const Call *call, Runs *runs);
