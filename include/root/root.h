/* A root is a stack of cached, immutable layers that holds a set of packages. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"
#include "repo/database.h"
#include "sandbox/sandbox.h"

/* The origin of the packages in a request's `repository` tree. */
#define LOCAL_REPOSITORY "local-repo"
/* The origin of a package given with -I. */
#define INSTALL_ORIGIN "install"

/* Where packages come from. All is borrowed. */
typedef struct {
	const Profile *profile;
	const Identity *identity;
	const SandboxFeatures *features;
	const json_t *repository; /* a tree whose packages outrank the profile's, or NULL */
	const json_t *install;	  /* a tree of package files to install in any case, or NULL */
	Reporter *reporter;
	void (*make_room)(int64_t size, Reporter *reporter); /* hears of bytes to be written, or NULL */
	const json_t *archived; /* those files of `install` that came from the profile's Archive, or NULL */
} RootSource;

typedef struct {
	GStrv keys;	   /* of its layers, top first; the first one identifies the root */
	GStrv layers;	   /* their folders */
	GStrv names;	   /* what was asked for, with the parent's */
	json_t *installed; /* as in a record, in the order of installation */
	GArray *locks;	   /* keep gc away from the layers until root_free() */
} Root;

/* Resolves the dependencies `names` and returns a root that has them, on top of `parent` (or NULL).
 * Layers that exist are used as they are. A dependency that nothing provides is ERROR_FAILED. */
Root *root_assemble(const RootSource *source, const Root *parent, const char *const *names, GError **error);

/* The same for an exact list of packages, as in a record's `installed`. Each must be in the store, or on
 * one of the profile's servers under its `file` name. */
Root *root_from_packages(const RootSource *source, const Root *parent, json_t *packages, GError **error);

/* That list and then what the dependencies `names` need besides. No package of the list is replaced. */
json_t *root_list_with(const RootSource *source, const json_t *packages, const char *const *names,
		       GError **error);

void root_free(Root *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Root, root_free)

/* The entry of `installed` with that name, or NULL. Borrowed. */
json_t *root_package(const Root *root, const char *name);

/* Shows the root's files, read-only, in a folder of a sandbox. */
void root_mount(const Root *root, Sandbox *sandbox, const char *target);

/* What a profile's repositories could install, without installing it. */

/* The packages that satisfy these dependencies or bear their names, and all that those need, as
 * [{name, version, provides[], depends[]}]. Stage 0 lists only the names asked for, without their needs,
 * and adds {name, explanation} for those that it lacks. That takes a search, which the keys of `unexplained`
 * are spared. */
json_t *offers_find(const Profile *profile, const char *const *dependencies, const json_t *unexplained,
		    GError **error);

/* The packages that a .BUILDINFO names by version alone. */

/* Finds each {name, version, arch} among the source's `install`, in its repositories or on the profile's
 * Archive servers, and checks it by the profile's SigLevel. Returns a list like a record's `installed`, whose
 * files are in the store. All that cannot be had are named in one ERROR_HOST, unless `allow_drift`, which
 * takes the present versions in their place. */
json_t *named_packages_provide(const RootSource *source, const json_t *named, bool allow_drift,
			       GError **error);

/* Fetches those of the packages that the profile's Archive servers have, and returns them as a tree. */
json_t *archive_fetch(const RootSource *source, const json_t *named, GError **error);

/* Gives those of the Packages that are the source's `archived` an origin and their signatures. */
bool archive_attach_signatures(const RootSource *source, json_t *packages, GError **error);
