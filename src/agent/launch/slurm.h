/* Slurm, through its commands on a login node. A launcher is the request's object of that name: the host's
 * settings, and the package's Need. */
#pragma once

#include "base/child.h"
#include "base/document.h"

/* slurm.c: the launcher's functions; see agent/launch/launcher.h. */

bool slurm_start(const json_t *request, GError **error);
bool slurm_is_waiting(const json_t *request);
bool slurm_cancel(const json_t *request, GError **error);
void slurm_explain(json_t *record);

/* slurm_queue.c: what all agents of a user know of the queue, so that they seldom ask the controller */

/* Runs one of Slurm's commands as child_run() does, without the variables that would change its meaning. */
int slurm_run(const Child *command, char **out, char **err, GError **error);
bool slurm_check(const char *const *argv, char **out, GError **error);
GStrv slurm_environment(void);

/* Slurm's number for a job. It stays NULL if the job has left the queue. */
bool slurm_look_up(const char *id, char **number, GError **error);

/* Adds a job that sbatch has just taken. */
void slurm_note_queued(const char *id, const char *number);

/* The next look-up asks the controller. */
void slurm_forget_queue(void);

/* Asks now. False if that fails. */
bool slurm_queue_is_empty(void);

/* slurm_nodes.c: what the nodes offer, and what a job asks of them */

/* The nodes of the partition that the launcher's jobs go to: [{"memory": MiB, "features": [], "gres": []}].
 */
json_t *slurm_nodes(const json_t *launcher, GError **error);

/* The same from the output of sinfo with SLURM_NODE_FORMAT. `partitions` is a list with commas, or NULL for
 * the default one. */
#define SLURM_NODE_FORMAT "%m|%f|%G|%P"
json_t *slurm_parse_nodes(const char *text, const char *partitions);

/* Whether any of the nodes has that value among its "features" or "gres". */
bool slurm_nodes_offer(const json_t *nodes, const char *list, const char *value);

/* Fails if a job would wait for that node for ever. With ERROR_INPUT, the cluster no longer has it. */
bool slurm_check_node(const char *node, GError **error);

/* The value that Sbatch in hosts.conf gives a long option, or its `letter` (or 0); otherwise NULL. */
char *slurm_own_option(const json_t *launcher, const char *name, char letter);

/* The name of the generic resource that a job with a GPU asks for. */
char *slurm_gpu_resource(const json_t *launcher);

/* Adds the options for the resources that a request needs on these nodes. */
bool slurm_add_resources(GStrvBuilder *arguments, const json_t *request, const json_t *nodes, GError **error);

/* The shell command that runs pkgferry on a node, with the launcher's NODE_OPTIONS. */
char *slurm_node_script(const json_t *launcher, const char *const *arguments, GError **error);
