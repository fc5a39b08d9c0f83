/* What a login node does beyond queueing jobs. A build tree, its layers and the mirrors of its sources are on
 * the node that ran the job, so whatever needs them goes there, through srun. */
#pragma once

#include "base/relay.h"

/* The node that has a job's tree, unless that is this machine. Borrowed. */
const char *cluster_node_of(const json_t *record);

/* Runs pkgferry there with these arguments, on our standard streams and with the job's resources. Returns its
 * exit status, or -1. */
int cluster_visit(const json_t *record, const char *const *arguments, GError **error);

/* Has that node answer a call. */
json_t *cluster_forward(const json_t *record, const json_t *call, GError **error);

/* The same for a call that takes few resources. Unless it `waits`, it gives up on a busy node. */
json_t *cluster_ask(const char *node, const json_t *launcher, const json_t *call, bool waits, GError **error);

/* The node's half of those two: the call is on standard input. */
bool cluster_answer(RelayFunction *answer, GError **error);

/* Forks a process that queues the jobs which Slurm's limits have held back, as room comes, and then ends. */
bool cluster_feed(GError **error);
