/* A request is all that a host needs to run a job. It is stored with the job and inside its record. Only this
 * folder names its keys. */
#pragma once

#include "model/items.h"

enum {
	REQUEST_FORMAT = 1,
	REQUEST_SIZE_LIMIT = 8 * 1024 * 1024, /* half of a record, which holds it */
};

typedef enum {
	ACTION_UNKNOWN,
	ACTION_BUILD,
	ACTION_DESCRIBE, /* stops once the record has the recipe's metadata */
	ACTION_GPU_TEST,
} Action;
extern const char *const action_names[];

TEXT_FIELD(request_job, "job");
TEXT_FIELD(request_name,
	   "name"); /* the pkgbase as far as the driver knows it; names the log and the record */
TEXT_FIELD(request_submitted, "submitted");
TEXT_FIELD(request_action_text, "action");
ENUM_FIELD(Action, action_names, request_action, "action");
OBJECT_FIELD(request_profile, "profile"); /* a profile's document */
TEXT_FIELD(request_profile_name, "profile", "name");
OBJECT_FIELD(request_twin_profile, "twin_profile"); /* the one for the host's own architecture */
OBJECT_FIELD(request_options, "options");	    /* what the user gave; see model/options.h */
ARRAY_FIELD(request_given_binds, "options", "binds");
OBJECT_FIELD(request_port_settings, "port");	  /* as strings */
OBJECT_FIELD(request_environment, "environment"); /* for makepkg */
OPTIONAL_FIELD(request_makeflags, "environment", "MAKEFLAGS");
OBJECT_FIELD(request_launcher, "launcher");		     /* how the host starts the job */
OBJECT_FIELD(request_described, "described");		     /* the metadata, if the driver has it already */
TEXT_FIELD(request_described_recipe, "described", "recipe"); /* its request_recipe_digest() */
OPTIONAL_FIELD(request_described_srcinfo, "described", "srcinfo");
ARRAY_FIELD(request_published,
	    "published"); /* versions that are taken, so that the build gets the next suffix of pkgrel */
OBJECT_FIELD(request_farm, "farm");	  /* which step of a plan it is; see driver/farm/jobs.c */
OPTIONAL_FIELD(request_resume, "resume"); /* the job in whose tree it goes on */
OPTIONAL_FIELD(request_source_date, "environment", "SOURCE_DATE_EPOCH");
OPTIONAL_FIELD(request_replay_of, "replay_of");
ARRAY_FIELD(request_farm_received, "farm", "received"); /* where older records have record_received() */

TEXT_FIELD(request_farm_key, "farm", "key"); /* by which a later driver knows the step */
TEXT_FIELD(request_farm_run, "farm", "run");
OBJECT_FIELD(request_farm_against, "farm", "against");	/* {pkgbase: stamp} */
ARRAY_FIELD(request_farm_upstream, "farm", "upstream"); /* jobs on its cluster whose packages it uses */
FLAG_FIELD(request_renews_twins, "renews_twins");	/* it asks again for those that were lacking */
FLAG_FIELD(request_surveys_twins, "surveys_twins"); /* a describe job goes on until it has chosen the twins */

/* A build that makes twins has this. Its twin profile is then the target's. */
OBJECT_FIELD(request_making, "making");
OBJECT_FIELD(request_making_keys, "making", "keys");	 /* {pkgname: the key of a made twin} */
ARRAY_FIELD(request_making_needs, "making", "needs");	 /* keys of made twins to wait for and install */
OBJECT_FIELD(request_making_sample, "making", "sample"); /* a Package of the target, or only its name */
FLAG_FIELD(request_making_extends, "making", "extends"); /* the recipe has a twin.sh to append */
FLAG_FIELD(request_is_idle, "making", "idle");

OPTIONAL_FIELD(launcher_name, "name");
INTEGER_FIELD(launcher_memory, "memory");     /* the peak of the package's earlier builds */
INTEGER_FIELD(launcher_parallel, "parallel"); /* the -j with which it was reached */

OBJECT_FIELD(request_inputs, "inputs"); /* trees; the driver sends the files that the host lacks */
ARRAY_FIELD(request_recipe, "inputs", "recipe");
ARRAY_FIELD(request_port, "inputs", "port");
ARRAY_FIELD(request_hooks, "inputs", "hooks");
ARRAY_FIELD(request_rules, "inputs", "rules");
ARRAY_FIELD(request_sources, "inputs", "sources"); /* from $SRCDEST */
ARRAY_FIELD(request_keys, "inputs", "keys");
ARRAY_FIELD(request_install, "inputs", "install");	     /* -I */
ARRAY_FIELD(request_repository, "inputs", "repository");     /* the local one: its database and packages */
ARRAY_FIELD(request_repositories, "inputs", "repositories"); /* a bundle's */
ARRAY_FIELD(request_packages, "inputs", "packages");	     /* to test on a GPU */

/* "recipe/PATH", or the same with port, hooks or profile, for each of their files that git ignores. The
 * requests of 0.1.0 lack it. */
ARRAY_FIELD(request_ignored, "ignored");

OBJECT_FIELD(request_pinned, "pinned");
ARRAY_FIELD(request_pinned_installed, "pinned", "installed"); /* exactly these Packages, with no resolving */
ARRAY_FIELD(request_pinned_named, "pinned", "named");	      /* packages by name and version alone */
ARRAY_FIELD(request_pinned_sources, "pinned", "sources");
FLAG_FIELD(request_allows_drift, "pinned", "allow_drift");
TEXT_FIELD(launcher_sbatch, "Sbatch");
OPTIONAL_FIELD(launcher_node_agent, "NodeAgent");
OPTIONAL_FIELD(launcher_partition, "Partition");
OPTIONAL_FIELD(launcher_gres, "Gres");
OPTIONAL_FIELD(launcher_labels, "Labels");
OPTIONAL_FIELD(launcher_features, "Features");
OPTIONAL_FIELD(launcher_scratch, "Scratch");

/* Starts a request with a new job id. `host` is NULL for this machine. */
json_t *request_new(Action action, const char *name, const char *host);

/* Gives a copy of an earlier request a new job id and time. It is no longer a step of a plan. */
void request_renew(json_t *request, const char *host);

/* Has the build take the suffix of pkgrel that a package of this version has. */
void request_aim_at_version(json_t *request, const char *version);

/* Checks the format, the id, the name, every tree and the size. */
bool request_validate(const json_t *request, GError **error);

/* An input tree, or NULL, which reads as an empty one. Borrowed. */
json_t *request_input(const json_t *request, const char *name);

/* A digest of all that the recipe's metadata can depend on. */
char *request_recipe_digest(const json_t *request);

/* Every file that the request names, once: an array of {path, size, sha256}. */
json_t *request_files(const json_t *request);

/* A job id is "20261225-122028-a1b2c3", followed by "@HOST" unless it ran on the driver's machine. */
bool job_id_is_valid(const char *id);
/* The names in that folder of the state that are ids, oldest first. */
GStrv job_ids_in_state(const char *kind);
/* The part before the host, which names the job's folders and files. */
char *job_id_stem(const char *id);
/* NULL for this machine. Borrowed. */
const char *job_id_host(const char *id);
