/* Counts, for each node of a directed graph, the marked nodes that it leads to. The graph may have cycles. */
#pragma once

#include <glib.h>

typedef struct Reach Reach;

Reach *reach_new(guint nodes);
void reach_free(Reach *reach);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reach, reach_free)

void reach_add_edge(Reach *reach, guint from, guint to);
void reach_mark(Reach *reach, guint node);

/* A new array, by node. No node counts itself. Call it once. */
unsigned *reach_count(Reach *reach);
