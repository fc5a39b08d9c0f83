/* What the text of a PKGBUILD says about GPU code. */
#pragma once

#include "base/error.h"

/* Whether it builds with a HIP compiler and names GPU targets for it. */
bool gpu_recipe_names_targets(const char *pkgbuild);
