/* What makepkg has said of recipes, by request_recipe_digest(). A driver and a host each keep their own. */
#pragma once

#include "base/error.h"

/* The .SRCINFO's text, or NULL. */
char *srcinfo_cache_find(const char *key);

/* Whether the recipe may say something else next time, as with pkgver=$(date +%F). */
bool srcinfo_is_volatile(const char *text);

/* A volatile answer is not kept. */
bool srcinfo_cache_add(const char *key, const char *text, GError **error);
