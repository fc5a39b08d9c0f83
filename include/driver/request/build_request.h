/* From what the user typed to a request. */
#pragma once

#include "driver/host/connection.h"
#include "model/profile.h"

/* All is borrowed, and checked by the caller. */
typedef struct {
	const Profile *profile;
	const char *ports;		 /* or NULL */
	const char *const *install;	 /* package files, or NULL */
	const json_t *repository;	 /* the request's tree of that name, or NULL */
	const json_t *options;		 /* the request's */
	const char *output, *local_repo; /* or NULL; they are no part of a recipe that they lie in */
} BuildSettings;

/* Reads a recipe's folder, its port, the hooks and the environment, and puts their files into the driver's
 * store. It connects once the input is known to be good, and may run a describe job there to learn the
 * pkgbase or the sources' names. */
json_t *build_request_new(const BuildSettings *settings, const char *folder, Connection *connection,
			  GError **error);

/* Makes a request, which has no twin profile, a new job for this connection's host. */
bool build_request_readdress(json_t *request, const Profile *profile, Connection *connection, GError **error);

/* Runs a describe job for a request's recipe, and returns its finished record, which has `recipe` and
 * `srcinfo` if its status is ok. The host caches the answer, and keeps no job for it. */
json_t *build_request_describe(const json_t *request, Connection *connection, GError **error);

/* If `folder` is a repository, keeps the job from taking the version of a signed package there. */
void build_request_avoid_published(json_t *request, const char *folder);

/* Gives it the user's rule files, then those that ship. A bad rule is refused here, not after the build. */
bool build_request_set_rules(json_t *request, GError **error);

/* The PKGBUILD, and what of the port can change it. */
char *build_request_recipe_text(const json_t *request);

/* Adds to `names`, which frees them, what the GPU tests may install beside the packages. Returns false, and
 * adds nothing, for a recipe that shows no sign of GPU code: a runtime and its compiler are large to send. */
bool build_request_add_test_needs(const json_t *request, GPtrArray *names);
