/* Clones of version control repositories, kept by URL in mirrors/ in the cache. They belong to the
 * sandbox's root, which is never a build's user. The caller has called identity_enter(). */
#pragma once

#include "base/reporter.h"
#include "sandbox/identity.h"

/* The clone's name in `folder`. */
#define MIRROR_NAME "mirror"

typedef struct {
	char *folder; /* for a sandbox to fetch into */
	char *seal;   /* a file that exists while the clone is whole */
	int lock;
} Mirror;

/* The name of its folder in mirrors/. */
char *mirror_name(const char *protocol, const char *url, const Identity *identity);

bool mirror_is_whole(const char *name);

/* Locks the mirror, waiting if need be. A clone that a killed job left half-made is removed. Unless
 * `survives_kills`, the clone counts as half-made from now until mirror_seal(). */
Mirror *mirror_take(const char *name, const char *url, bool survives_kills, const Identity *identity,
		    Reporter *reporter, GError **error);
void mirror_free(Mirror *mirror);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mirror, mirror_free)

bool mirror_seal(const Mirror *mirror, GError **error);

/* Makes a copy that belongs to the builder. git's objects are hard links, which stay the root's. */
bool mirror_copy(const Mirror *mirror, const char *to, const Identity *identity, GError **error);
