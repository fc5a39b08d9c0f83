/* The processes below this one, as /proc shows them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct ProcessTree ProcessTree;

ProcessTree *process_tree_read(void);
void process_tree_free(ProcessTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProcessTree, process_tree_free)

/* Their memory in bytes, with each shared page counted once. */
int64_t process_tree_memory(const ProcessTree *tree);

/* The command, shortened, that the others are most likely waiting for, and its age. NULL if only pkgferry
 * itself is at work. */
char *process_tree_busiest(const ProcessTree *tree, int *seconds);

/* Kills and reaps them all. The caller is their subreaper. */
void process_tree_end(void);
