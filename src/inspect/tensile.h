/* Tensile's libraries, as in rocBLAS: code objects and indexes whose names say which processor they serve. */
#pragma once

#include "inspect/scan.h"

/* Whether a file's name is that of the index for one processor. */
bool tensile_is_index(const char *name);

/* Adds findings for code that is not what its name says, code without an index, and the reverse. */
void tensile_check(Scan *scan, const Collection *collection);
