#pragma once

#include "model/profile.h"

/* Tries every port's patch on its recipe, and prints the verdicts. Each of `places` is a recipe's folder or
 * a folder of those. Returns the exit status. */
int port_check(const Profile *profile, const char *ports, const char *const *places, bool json,
	       GError **error);

/* The pkgbase that a recipe spells out, else its .SRCINFO's, else its folder's name. */
char *port_pkgbase_of(const char *recipe);
