/* A profile's twins.conf: which programs have twins, and when a twin must stand back. pkgferry.conf(5)
 * describes the file. */
#pragma once

#include "base/document.h"
#include "base/error.h"
#include "base/machine.h"

#define TWINS_TABLE_FILE "twins.conf"
/* The profile's folder of probes and helpers, which is copied into the kit. */
#define TWINS_FILES_FOLDER "twins"

/* The profile's folder of recipes for twins, and where their packages have the programs. */
#define TWINS_RECIPES_FOLDER "twin-recipes"
#define TWINS_RECIPE_PREFIX "/opt/twin"

/* Programs that are used, or left unused, together. */
typedef struct {
	char *name;
	GStrv packages;		 /* in the target's root */
	GStrv twin_packages;	 /* their counterparts in the twin root */
	char *probe;		 /* a shell command, or NULL */
	GRegex *rebuild;	 /* matches the part of a version that may differ; or NULL */
	GRegex *library_rebuild; /* the same for the libraries that its programs load */
	char *recipe;		 /* makes its twin if none is found; or NULL */
	char *sample;		 /* the package that this recipe learns from, or NULL */
	bool is_for_made;	 /* no repository could have its twin */
	char *section;
	char *each; /* its item of the section's Each, or "" */

	/* These say what serves it, and so which of its rules hold. */
	bool uses_recipe; /* the package of its recipe */
	bool uses_own;	  /* the host's build of a porter's package */
} TwinEntry;

typedef struct {
	GKeyFile *file;
	const Machine *machine;
	GPtrArray *entries; /* of TwinEntry, in the file's order */
	GStrv layers;	    /* the folders in which wildcards find programs, or NULL */
} TwinsTable;

/* A faulty table is bad input. */
TwinsTable *twins_table_load(const char *path, const Machine *machine, GError **error);
void twins_table_free(TwinsTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwinsTable, twins_table_free)

/* Makes the entries anew for a root, whose Packages tell what {each} stands for where no Each does. */
void twins_table_fit(TwinsTable *table, const json_t *packages, char **layers);

/* The GNU name of the target. */
char *twins_table_triplet(const TwinsTable *table);

/* Whether a repository of that name is the distribution's own. */
bool twins_table_has_origin(const TwinsTable *table, const char *origin);

/* Whether the versions of a package and of its counterpart stand for the same source. */
bool twins_same_version(const GRegex *rebuild, const char *version, const char *twin_version);

/* Starts a routing with its general entries. `loader` is the file name of the host's ld.so. */
GString *twins_routing_new(const TwinsTable *table, const char *loader, bool auditing);

/* Adds an entry's parts. `version` is that of its first package. */
void twins_routing_add(GString *routing, const TwinsTable *table, const TwinEntry *entry,
		       const char *version);

/* The paths of its programs and modules in the target's root. */
GStrv twins_programs(const TwinsTable *table, const TwinEntry *entry, const char *version);
