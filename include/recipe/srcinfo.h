/* A recipe's metadata, as `makepkg --printsrcinfo` writes it. */
#pragma once

#include "base/error.h"

enum {
	SRCINFO_SIZE_LIMIT = 8 * 1024 * 1024,
	SRCINFO_PACKAGE_LIMIT = 2000,
};

typedef struct Srcinfo Srcinfo;

/* Malformed text is bad input, reported with its line. The names and the version of a parsed recipe follow
 * makepkg's rules, so they are safe in a file name. */
Srcinfo *srcinfo_parse(const char *text, size_t size, GError **error);
void srcinfo_free(Srcinfo *srcinfo);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Srcinfo, srcinfo_free)

/* True for a name that makepkg accepts as pkgname or pkgbase. */
bool srcinfo_name_is_valid(const char *name);

const char *srcinfo_pkgbase(const Srcinfo *srcinfo);

/* [epoch:]pkgver-pkgrel */
char *srcinfo_version(const Srcinfo *srcinfo);

GStrv srcinfo_pkgnames(const Srcinfo *srcinfo);

/* Whether the package's own arch leaves out this one, so that makepkg 7.1 skips it. */
bool srcinfo_excludes(const Srcinfo *srcinfo, const char *pkgname, const char *arch);

/* The values of `key`, then those of `key_ARCH` unless `arch` is NULL. With a `pkgname`, that package's
 * overrides count; with NULL, the pkgbase section alone does. */
GStrv srcinfo_values(const Srcinfo *srcinfo, const char *pkgname, const char *key, const char *arch);

/* What makepkg has said of recipes, by request_recipe_digest(). A driver and a host each keep their own. */

/* The .SRCINFO's text, or NULL. */
char *srcinfo_cache_find(const char *key);

/* Whether the recipe may say something else next time, as with pkgver=$(date +%F). */
bool srcinfo_is_volatile(const char *text);

/* A volatile answer is not kept. */
bool srcinfo_cache_add(const char *key, const char *text, GError **error);
