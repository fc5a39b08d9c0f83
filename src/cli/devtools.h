/* pkgferry under the names of devtools' commands, such as extra-riscv64-build. */
#pragma once

#include "cli/commands.h"

/* Whether the program was called by such a name. */
bool devtools_is_command(const char *program);

/* Takes that command's arguments, and runs `pkgferry build`. */
CommandFunction devtools_run;
