/* A port is a folder PORTS/<pkgbase>/ that is laid over a recipe. Its patch for the architecture is then
 * applied to the result. */
#pragma once

#include "base/reporter.h"
#include "model/options.h"
#include "model/profile.h"
#include "recipe/srcinfo.h"

/* Optional settings, in the recipe's folder or in the port's, which wins. */
#define PORT_SETTINGS_FILE "pkgferry.conf"

/* The port's folder for a pkgbase, or NULL. */
char *port_find(const char *ports, const char *pkgbase);

/* "riscv64.patch", unless the profile names another. */
char *port_patch_name(const Profile *profile);

/* The [port] settings of both folders, as an object of strings. `port` may be NULL. The recipe may be a
 * stranger's, so its own Allow does not count, nor a Network wider than that of `users`. */
json_t *port_load_settings(const char *recipe, const char *port, const Options *users, Reporter *reporter,
			   GError **error);
