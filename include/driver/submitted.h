/* What this machine remembers of the jobs that it submitted, so that later commands need only an id. */
#pragma once

#include "driver/host.h"

/* Forgetting costs only convenience, so this cannot fail. */
void submitted_remember(const char *id, const Host *host, const char *output);

/* Adds a folder of this machine, or NULL, as "recipe" or "ports". The record is no place for these: a host
 * could then choose what the driver reads and writes. */
void submitted_note(const char *id, const char *key, const char *folder);

/* One of those folders, or "output"; NULL if it is not known. */
char *submitted_recall(const char *id, const char *key);

/* The host that an id names, with `agent_path` or else the one that the job was submitted with. An id that
 * is not one is bad input. */
Host *submitted_host(const char *id, const char *agent_path, GError **error);
