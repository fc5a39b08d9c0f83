/* Becomes the program of a call, one way or the other. */
#pragma once

#include "rules.h"

/* Tells the disguise how many arguments were put in front of the call's, and then which program the twin
 * stands for. The disguise removes it. */
#define PROGRAM_VARIABLE "PKGFERRY_TWIN_OF"
/* Tells the dispatcher why a twin has given its call back. The dispatcher removes it. */
#define HANDOVER_VARIABLE "PKGFERRY_TWIN_GAVE_UP"

_Noreturn void launch_emulated(const Call *call);
_Noreturn void launch_twin(const Routing *routing, const Twin *twin, const Call *call);
