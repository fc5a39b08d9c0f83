/* The processor that an emulated build sees. These run in the sandbox's first process, inside its root. */
#pragma once

#include "base/error.h"
#include "base/machine.h"

#define CPU_TOPOLOGY "/sys/devices/system/cpu"

/* The first comes before /proc is attached, and the second after. */
bool processor_describe(const Machine *machine, GError **error);
bool processor_cover_proc(GError **error);
