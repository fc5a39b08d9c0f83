/* Slurm, through its commands on a login node. A launcher is the request's object of that name: the host's
 * settings, and `memory`, the package's peak in bytes. */
#pragma once

#include "base/document.h"

/* The launcher's functions; see agent/launch/launcher.h. */
bool slurm_start(const json_t *request, GError **error);
bool slurm_is_waiting(const json_t *request);
bool slurm_cancel(const json_t *request, GError **error);
void slurm_explain(json_t *record);

/* The nodes of the launcher's partition: [{"memory": MiB, "features": [], "gres": []}]. */
json_t *slurm_nodes(const json_t *launcher, GError **error);

/* The same from the output of sinfo with SLURM_NODE_FORMAT. */
#define SLURM_NODE_FORMAT "%m|%f|%G"
json_t *slurm_parse_nodes(const char *text);

/* Whether any of the nodes has that value among its "features" or "gres". */
bool slurm_nodes_offer(const json_t *nodes, const char *list, const char *value);

/* The name of the generic resource that a job with a GPU asks for. */
char *slurm_gpu_resource(const json_t *launcher);

/* Adds sbatch's options for the resources that a request needs on these nodes. */
bool slurm_add_resources(GStrvBuilder *arguments, const json_t *request, const json_t *nodes, GError **error);
