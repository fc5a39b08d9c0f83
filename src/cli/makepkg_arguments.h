#pragma once

#include "base/document.h"

/* Adds the user's makepkg arguments to a request's options. Those that would take over a step of
 * pkgferry's are refused by name. */
bool makepkg_arguments_add(json_t *options, char **arguments, GError **error);
