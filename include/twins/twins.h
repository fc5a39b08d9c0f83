/* A job's twins: which of the table's entries can serve a root, and why the others cannot. */
#pragma once

#include "model/items.h"
#include "model/options.h"
#include "root/copy.h"
#include "twins/table.h"

/* Where a twin comes from. One of several packages counts as the last that applies. */
typedef enum {
	ORIGIN_REPOSITORY,
	ORIGIN_ARCHIVE,
	ORIGIN_MADE,
} TwinOrigin;
extern const char *const twin_origin_names[];

/* An entry of the table whose packages the root has. */
typedef struct {
	TwinEntry *entry;
	GStrv makeup;  /* the packages of its programs and their libraries; a path for a file of no package */
	char *refusal; /* why it stays emulated, or NULL */
	bool differs;  /* from the target's program, by a probe's lasting verdict */
	char *unfit;   /* why the twin that can be found is not used, or NULL */

	/* These are set as its twin is chosen. */
	TwinOrigin origin;
	GStrv twin_packages; /* the counterparts of its packages in the twin root */
	json_t *orders;	     /* for each made twin that it needs */
	json_t *made;	     /* their entries */
} Candidate;

/* The build that twins serve. All is borrowed. */
typedef struct {
	const Profile *profile;
	json_t *twin_profile; /* the document of the one for the host's architecture */
	const Options *options;
	const Identity *identity;
	const SandboxFeatures *features;
	Copy *copy;
	const Root *base;
	Reporter *reporter;
	/* The build's own sandbox on a root, for the probes. */
	Sandbox *(*open_sandbox)(void *owner, const Root *root, GError **error);
	void *owner;
	bool looks_again; /* for twins that the repositories lacked a short while ago */
} TwinsBuild;

typedef struct {
	TwinsBuild build;
	TwinsTable *table;
	Profile *profile; /* the host's architecture's */
	json_t *files;	  /* the tree of the profile's probes and helpers */
	char *kit;
	char *served;	    /* identifies the root that the rest is for, or NULL */
	GArray *candidates; /* of Candidate */
	Root *root;	    /* NULL if no twin is in use */
} Twins;

/* `kit` is an empty folder. */
Twins *twins_new(const TwinsBuild *build, const char *kit, GError **error);
void twins_free(Twins *twins);

/* Why a build can have no twins at all, or NULL. */
const char *twins_obstacle(const TwinsBuild *build);

/* Makes them serve `root`. A twin that cannot be had or trusted is refused, which is no error. */
bool twins_prepare(Twins *twins, const Root *root, GError **error);

/* For a sandbox on the root that they serve. */
void twins_attach(const Twins *twins, Sandbox *sandbox);

/* The orders for the made twins that they lack. */
json_t *twins_list_orders(const Twins *twins);

/* Writes the routing for the first `count` candidates, less the refused ones. */
bool twins_write_routing(const Twins *twins, const Root *root, guint count, GError **error);

void twins_refuse(Candidate *candidate, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The parts of twins_prepare(). Each refuses the candidates that fail it. */

bool twins_find_makeups(Twins *twins, const Root *root, GError **error);

/* Whether a package of the job's root comes from the distribution that the twins come from. */
bool twins_share_origin(const Twins *twins, const json_t *package);

/* Chooses where each twin comes from, and sets twins->root to one that has them. */
void twins_assemble(Twins *twins, const Root *root);

/* Runs each probe whose verdict is not in the cache. */
bool twins_probe(Twins *twins, const Root *root, GError **error);
