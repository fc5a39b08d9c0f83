/* All that the driver does for a job that has ended: fetching, the GPU test on another host, naming and
 * signing. */
#pragma once

#include "driver/host/connection.h"
#include "model/profile.h"

typedef struct {
	const char *output;
	const char *repository; /* the local repository that is about to take the packages, or NULL */
	const char *sign_key;	/* NULL: as the job's note says */
} Delivery;

/* Follows the job to its end. Returns its record, whatever its status. Repeating it is harmless. */
json_t *delivery_run(Connection *connection, const char *id, const Delivery *delivery, GError **error);

/* Before a build: checks that the host of that name answers, and has the profile's architecture. */
bool delivery_check_gpu_host(const char *name, const Profile *profile, GError **error);
