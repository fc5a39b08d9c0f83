/* A job's twins: which of the table's entries can serve a root, and why the others cannot. */
#pragma once

#include "job/job.h"
#include "twins/table.h"

/* The kit's name in the job's work folder. */
#define TWINS_WORK_FOLDER "twins"

/* An entry of the table whose packages the root has. */
typedef struct {
	const TwinEntry *entry;
	GStrv makeup;  /* the packages of its programs and their libraries; a path for a file of no package */
	char *refusal; /* why it stays emulated, or NULL */
} Candidate;

struct Twins {
	TwinsTable *table;
	Profile *profile; /* the host's architecture's */
	json_t *files;	  /* the tree of the profile's probes and helpers */
	char *kit;
	char *served;	    /* identifies the root that the rest is for, or NULL */
	GArray *candidates; /* of Candidate */
	Root *root;	    /* NULL if no twin is in use */
};

void twins_free(Twins *twins);

/* Why this job can have no twins at all, or NULL. */
const char *twins_obstacle(const Job *job);

/* Makes job->twins serve `root`. A twin that cannot be had or trusted is refused, which is no error. */
bool twins_prepare(Job *job, const Root *root, GError **error);

/* Gives a sandbox on `root` its twins, if the job has any. */
bool twins_enter(Job *job, const Root *root, Sandbox *sandbox, GError **error);

/* Writes the plan for the first `count` candidates, less the refused ones. */
bool twins_write_plan(const Job *job, const Root *root, guint count, GError **error);

void twins_refuse(Candidate *candidate, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The parts of twins_prepare(). Each refuses the candidates that fail it. */

bool twins_find_makeups(Job *job, const Root *root, GError **error);

/* Whether a package of the job's root comes from the distribution that the twins come from. */
bool twins_share_origin(const Job *job, const json_t *package);

/* Sets twins->root to one with the candidates' counterparts, and compares the origins and versions. */
void twins_assemble(Job *job, const Root *root);

/* Runs each probe whose verdict is not in the cache. */
bool twins_probe(Job *job, const Root *root, GError **error);
