/* Dependencies as recipes and packages write them: "name", "name>=1.2", "libfoo.so=3-64". */
#pragma once

#include <glib.h>
#include <stdbool.h>

char *dependency_name(const char *dependency);

/* Whether a provision, "name" or "name=version", satisfies the dependency, by pacman's rules. A package
 * provides its own "name=version". */
bool dependency_is_met(const char *dependency, const char *provision);
