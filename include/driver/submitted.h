/* What this machine remembers of the jobs that it submitted, so that later commands need only an id. */
#pragma once

#include "driver/host.h"

/* Forgetting costs only convenience, so this cannot fail. */
void submitted_remember(const char *id, const Host *host, const char *output);

/* The folder that the job's results were meant for, or NULL. */
char *submitted_output(const char *id);

/* The host that an id names, with `agent_path` or else the one that the job was submitted with. An id that
 * is not one is bad input. */
Host *submitted_host(const char *id, const char *agent_path, GError **error);
