/* A port's patch, and GNU patch at work on it. */
#pragma once

#include "base/error.h"
#include "base/reporter.h"
#include "model/profile.h"
#include "port/patch.h"

/* From best to worst. */
typedef enum {
	PATCH_EXACT,
	PATCH_MOVED,		/* it fits at other lines */
	PATCH_FUZZY,		/* only with some of its context ignored */
	PATCH_UPSTREAM,		/* the recipe has every change already */
	PATCH_FUZZILY_UPSTREAM, /* so it seems, with some context ignored */
	PATCH_FAILS,
} PatchVerdict;

const char *patch_verdict_name(PatchVerdict verdict);

typedef struct {
	char *name;
	GString *text; /* empty if the port has no patch */
	Patch *outline;
} PortPatch;

/* Reads the profile's patch in `folder`, which need not exist. */
PortPatch *port_patch_load(const Profile *profile, const char *folder, GError **error);
void port_patch_free(PortPatch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PortPatch, port_patch_free)

/* If the port lacks that patch, but has a file that seems meant for it: a sentence that says so. Otherwise
 * NULL. */
char *port_describe_misnamed(const Profile *profile, const char *port);

/* `ports` may be NULL. */
void port_warn_of_misnamed(const Profile *profile, const char *ports, const char *pkgbase,
			   Reporter *reporter);

/* Writes the file that patch is to read. */
bool port_patch_write_input(const PortPatch *patch, const char *path, GError **error);

/* The command that applies that file, found as `input`. Refuses one that would lose a change in silence. */
GStrv port_patch_command(const PortPatch *patch, const char *input, GError **error);

/* Tries the port's patch on a copy of the files that it names. `notes` gets a line for each file that it does
 * not simply fit. A port with no patch is exact. Fails only if patch cannot be run. */
bool port_patch_check(const Profile *profile, const char *recipe, const char *port, PatchVerdict *verdict,
		      GString *notes, GError **error);

/* Applies it in `folder`. What does not fit goes to FILE.rej. If some of it has no such place, a copy of the
 * whole patch is left as NAME.rej. */
bool port_patch_apply(const PortPatch *patch, const char *folder, GError **error);

/* Teaching a PKGBUILD to apply one more patch to its sources. */

/* Adds the file `path` to the recipe's sources and to each of its checksum arrays, and has prepare() apply
 * it last, with -p1 in `folder`, which is relative to $srcdir and may be empty. `pkgver` in the folder's name
 * becomes $pkgver. */
bool source_patch_add(GString *pkgbuild, const char *path, const char *folder, const char *pkgver,
		      GError **error);
