/* Puts pkgferry into a user's home on a host, which needs only sh, tar and gzip for that. */
#pragma once

#include "base/reporter.h"
#include "driver/host/host.h"

/* Returns the agent's path there. Earlier versions stay, since jobs may be running them. */
char *agent_install(const Host *host, Reporter *reporter, GError **error);
