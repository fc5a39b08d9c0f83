/* A recipe's folder as the driver sees it: files, never code to run. */
#pragma once

#include "base/document.h"

/* The recipe's files as a tree, without makepkg's and pkgferry's own results. Refuses a folder that has
 * no PKGBUILD, or one that bash could not read. */
json_t *recipe_tree(const char *folder, GError **error);

/* The same for a port's folder, which needs no PKGBUILD. */
json_t *recipe_port_tree(const char *folder, GError **error);

/* The pkgbase, if the PKGBUILD spells it out; NULL if only bash could tell. */
char *recipe_literal_pkgbase(const char *folder);
