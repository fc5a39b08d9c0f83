/* The request of a job that makes a twin. */
#pragma once

#include "driver/host/connection.h"
#include "model/profile.h"

/* All is borrowed. The last two come from this machine, never from a record. */
typedef struct {
	Connection *connection;
	const json_t *record; /* of the job that lacked the twin */
	const Profile *target, *host;
	const char *recipes; /* the URL of the distribution's, or NULL */
	const char *ports;   /* or NULL */
} Workshop;

/* Also appends to `needs` the orders for those of its dependencies that only the porter has. A package whose
 * build this machine does not know is ERROR_INPUT with CAUSE_NOT_OFFERED. */
json_t *twin_request_new(const Workshop *workshop, const json_t *order, json_t *needs, GError **error);
