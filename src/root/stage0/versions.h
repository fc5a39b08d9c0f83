/* Versions that only Arch has: its epochs, and those of sonames.
 *
 * libalpm does not look at what a package provides under its own name. So an empty package, NAME+arch,
 * provides such a version, and is made only when a dependency asks for one. */
#pragma once

#include "root/stage0/package.h"

#define STAGE0_VERSIONS_SUFFIX "+arch"

/* What stage 0 must know of a dependency: "zlib", "zlib=1:" for an epoch, or "libz.so=" for a soname's
 * version. libalpm compares the rest. */
char *stage0_wish(const char *dependency);

/* The name that a wish, or the name of such an empty package, is about. */
char *stage0_wish_name(const char *wish);

/* Lets each NAME+arch among these packages, which must have been made, provide the versions of the soname
 * NAME that its dependencies hold. `bits` is the target's ELF class. */
void stage0_provide_sonames(const GPtrArray *packages, int bits);

/* Adds "libz.so=1-64" and the like to `versions`, if a package that has been made holds that library. */
bool stage0_read_soname_versions(const Stage0Package *holder, const char *library, int bits,
				 GPtrArray *versions);
