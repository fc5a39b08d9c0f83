/* Changes to hosts.conf, which leave the user's comments and other settings as they are. */
#pragma once

#include "driver/host/host.h"

/* Whether a host can be recorded under this name and destination, and read back as the same. */
bool host_file_check(const char *name, const char *destination, const char *agent_path, GError **error);

/* Adds the host's section, or sets Destination and AgentPath in the one that is there. */
bool host_file_save(const Host *host, GError **error);
