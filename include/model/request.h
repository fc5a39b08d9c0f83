/* A request is all that a host needs to run a job. It is stored with the job and inside its record.
 *
 *   format, job, submitted
 *   action         "build", or "describe", which stops once the record has `srcinfo`; or
 *                    "gpu-test", which tests the input `packages`
 *   name           the pkgbase as far as the driver knows it; names the log and the record
 *   profile        a profile's document; twin_profile is the one for the host's own architecture
 *   inputs         trees by name; the driver sends whatever files of them the host lacks:
 *                    recipe, port, hooks, install (-I), and repository (local.db and its packages)
 *   port           the [port] settings, as strings
 *   options        what the user gave; see model/options.h
 *   environment    variables for makepkg
 *   pinned         installed[]: exactly these packages, as a record lists them, with no resolving
 *   launcher       {name, …}: how the host starts the job
 *   described      {recipe, srcinfo}: the metadata, if `recipe` is still its request_recipe_digest()
 *   published      versions that are taken, so that the build gets the next suffix of pkgrel
 *   farm           which step of a plan it is; see src/driver/farm/jobs.c
 */
#pragma once

#include "base/document.h"

enum {
	REQUEST_FORMAT = 1,
	REQUEST_SIZE_LIMIT = 8 * 1024 * 1024, /* half of a record, which holds it */
};

/* Starts a request with a new job id. `host` is NULL for this machine. */
json_t *request_new(const char *action, const char *name, const char *host);

/* Gives a copy of an earlier request a new job id and time. It is no longer a step of a plan. */
void request_renew(json_t *request, const char *host);

/* Has the build take the suffix of pkgrel that a package of this version has. */
void request_aim_at_version(json_t *request, const char *version);

/* Checks the format, the id, the name, every tree and the size. */
bool request_validate(const json_t *request, GError **error);

/* An input tree, or NULL, which reads as an empty one. Borrowed. */
json_t *request_input(const json_t *request, const char *name);

/* The `options` object. Borrowed. */
json_t *request_options(const json_t *request);

/* A digest of all that the recipe's metadata can depend on. */
char *request_recipe_digest(const json_t *request);

/* Every file that the request names, once: an array of {path, size, sha256}. */
json_t *request_files(const json_t *request);

/* A job id is "20261225-122028-a1b2c3", followed by "@HOST" unless it ran on the driver's machine. */
bool job_id_is_valid(const char *id);
/* The part before the host, which names the job's folders and files. */
char *job_id_stem(const char *id);
/* NULL for this machine. Borrowed. */
const char *job_id_host(const char *id);
