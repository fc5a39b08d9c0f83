/* The driver's part in `Downloads = driver`: it runs the errands of store/errands.h. */
#pragma once

#include "driver/host/connection.h"
#include "model/profile.h"

/* The host whose agent downloads for this one: itself, or this machine. Borrowed. */
const Host *downloads_host(const Host *host);

/* What offers_find() answers on that host. `unexplained` may be NULL. */
json_t *downloads_ask_offers(const Host *host, const Profile *profile, json_t *dependencies,
			     json_t *unexplained, GError **error);

/* For a request that is about to be sent, whose files the host has. Says in it who downloads. If that is the
 * driver, a build first gets all that it can be foreseen to need, so that it runs while no driver is there.
 */
bool downloads_prepare(Connection *connection, json_t *request, GError **error);

/* Whether this machine downloads for the job. */
bool downloads_are_ours(const char *id);

/* For a job that is gone. */
void downloads_forget(const char *id);

/* Runs the job's errands until none waits. One that fails is the job's failure, and no error here. */
bool downloads_serve(Connection *connection, const char *id, GError **error);

/* Goes on doing that, on a connection of its own, while the caller works in a finished job's tree. */
typedef struct Attendant Attendant;

/* NULL if this machine does not download for the job. */
Attendant *attendant_start(const Host *host, const char *id);
void attendant_stop(Attendant *attendant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attendant, attendant_stop)
