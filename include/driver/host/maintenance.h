/* Looking after a host: installing its agent, asking whether it can build, and having it clean its cache. */
#pragma once

#include "driver/host/connection.h"

/* The call that asks about a profile, or about an architecture's default one. Both may be NULL. */
json_t *examine_call(const char *chosen, const char *arch, GError **error);

/* Returns a report; NULL if no agent answers. */
json_t *examine_host(const Host *host, const json_t *call, GError **error);
TEXT_FIELD(examined_name, "name");
OBJECT_FIELD(examined_host, "host");
ARRAY_FIELD(examined_checks, "checks");	 /* those of model/checkup.h */
OPTIONAL_FIELD(examined_error, "error"); /* in place of those two */
FLAG_FIELD(examined_is_ok, "ok");

/* Adds the checks of what this machine needs in order to drive builds. */
void examine_driver(json_t *report);

/* Says in each report whether it is ok, and returns the worst of their exit statuses. */
int examine_conclude(json_t *reports);

/* The GPUs that the host of that name had when it was last examined; NULL if it never was. */
json_t *examine_last_gpus(const char *name);

/* Runs gc there by `rules`, a CALL_GC that stays as it is. Returns the host's report. */
json_t *host_clean(Connection *connection, json_t *rules, GError **error);

/* Puts pkgferry into the user's home on a host, which needs only sh, tar and gzip for that. Returns the
 * agent's path there. Earlier versions stay, since jobs may be running them. */
char *agent_install(const Host *host, Reporter *reporter, GError **error);
