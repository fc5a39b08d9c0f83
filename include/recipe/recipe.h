/* A recipe's folder as the driver sees it: files, never code to run. */
#pragma once

#include "base/document.h"

/* The folders with a PKGBUILD or a file `marker`: `place` itself, or those one or two levels below it, as in
 * PKGBASE/trunk and REPOSITORY/PKGBASE. The search passes over the folder `ports`, which may be NULL. Finding
 * none is bad input. */
GStrv recipe_find_all(const char *place, const char *marker, const char *ports, GError **error);

/* Refuses a folder that has no PKGBUILD, or one that bash could not read. */
bool recipe_check(const char *folder, GError **error);

/* The pkgbase, if the PKGBUILD spells it out; NULL if only bash could tell. */
char *recipe_literal_pkgbase(const char *folder);

/* The same with plain variables put in, as in pkgname=python-$_name. */
char *recipe_likely_pkgbase(const char *folder);
