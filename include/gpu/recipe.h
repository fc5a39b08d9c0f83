/* What the text of a PKGBUILD says about GPU code. */
#pragma once

#include "base/error.h"

/* Whether it builds with a HIP compiler and names GPU targets for it. CMake finds a root's by itself. */
bool gpu_recipe_names_targets(const char *pkgbuild, bool root_has_hip);
