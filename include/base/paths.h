/* Where pkgferry keeps things. Each function joins its NULL-terminated arguments onto one folder. */
#pragma once

#include <glib.h>

#define paths_config(...) g_build_filename(g_get_user_config_dir(), "pkgferry", __VA_ARGS__)
#define paths_state(...) g_build_filename(g_get_user_state_dir(), "pkgferry", __VA_ARGS__)
#define paths_cache(...) g_build_filename(g_get_user_cache_dir(), "pkgferry", __VA_ARGS__)

/* A folder that ships with the program ("profiles", "rules", "hooks"), installed or in the checkout. */
char *paths_data(const char *name);
