/* From a past build to the request that repeats it. */
#pragma once

#include "driver/replay/past_build.h"
#include "model/profile.h"

typedef struct {
	const Profile *profile; /* in place of the record's, or NULL */
	const json_t *options;	/* laid over the record's */
	bool allow_drift;
} ReplaySettings;

/* The record's request, pinned to the packages, sources and commits that the job used. */
json_t *replay_request_pin(const PastBuild *past);

/* That request as a new job for the connection's host, which has all its files on return. What cannot be had
 * is listed in one ERROR_HOST; with `allow_drift`, packages and sources are then taken as they are now. */
json_t *replay_request_new(PastBuild *past, const ReplaySettings *settings, Connection *connection,
			   GError **error);

/* Pins a new request to a parsed .BUILDINFO. A PKGBUILD other than the one that it names is refused, unless
 * `allow_drift`. */
bool replay_request_pin_buildinfo(json_t *request, const json_t *info, bool allow_drift, Reporter *reporter,
				  GError **error);
