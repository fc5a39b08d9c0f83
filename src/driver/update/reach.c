/* Tarjan's search, in which each node gathers a bit for every marked one below it. The members of a cycle
 * share the set of the first. That is one pass over the edges, where a search from each node would take
 * minutes. */
#include "driver/update/reach.h"

#include <stdbool.h>
#include <stdint.h>

#define SETTLED G_MAXUINT

typedef struct {
	GArray *edges; /* of indexes */
	guint bit;     /* from 1; 0 if it is not marked */
	guint followed;
	guint depth, lowest; /* places on the stack of open nodes, from 1; 0 before the visit */
	uint64_t *set;
} Node;

struct Reach {
	Node *nodes;
	guint count, marked;
	size_t words;
};

Reach *reach_new(guint nodes)
{
	Reach *reach = g_new(Reach, 1);

	*reach = (Reach){ g_new0(Node, nodes), nodes };
	for (guint i = 0; i < nodes; i++)
		reach->nodes[i].edges = g_array_new(false, false, sizeof(guint));
	return reach;
}

void reach_free(Reach *reach)
{
	for (guint i = 0; i < reach->count; i++)
		g_array_unref(reach->nodes[i].edges);
	g_free(reach->nodes);
	g_free(reach);
}

void reach_add_edge(Reach *reach, guint from, guint to)
{
	g_array_append_val(reach->nodes[from].edges, to);
}

void reach_mark(Reach *reach, guint node)
{
	if (!reach->nodes[node].bit)
		reach->nodes[node].bit = ++reach->marked;
}

static void enter(Node *node, GPtrArray *path, GPtrArray *open)
{
	g_ptr_array_add(path, node);
	g_ptr_array_add(open, node);
	node->depth = node->lowest = open->len;
	if (node->bit)
		node->set[node->bit / 64] |= UINT64_C(1) << node->bit % 64;
}

static void absorb(Node *node, const Node *next, size_t words)
{
	node->lowest = MIN(node->lowest, next->lowest);
	for (size_t i = 0; i < words; i++)
		node->set[i] |= next->set[i];
}

static void settle(Node *first, GPtrArray *open)
{
	while (open->len >= first->depth) {
		Node *member = g_ptr_array_steal_index(open, open->len - 1);

		member->lowest = SETTLED;
		member->set = first->set;
	}
}

static void search(const Reach *reach, Node *start)
{
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_autoptr(GPtrArray) open = g_ptr_array_new();

	for (enter(start, path, open); path->len;) {
		Node *node = path->pdata[path->len - 1];

		if (node->followed == node->edges->len) {
			g_ptr_array_steal_index(path, path->len - 1);
			if (node->lowest == node->depth)
				settle(node, open);
			continue;
		}

		Node *next = &reach->nodes[g_array_index(node->edges, guint, node->followed)];
		if (next->depth) {
			absorb(node, next, reach->words);
			node->followed++;
		} else {
			enter(next, path, open);
		}
	}
}

unsigned *reach_count(Reach *reach)
{
	reach->words = reach->marked / 64 + 1;

	g_autofree uint64_t *sets = g_new0(uint64_t, reach->words * reach->count);
	unsigned *counts = g_new0(unsigned, reach->count);

	for (guint i = 0; i < reach->count; i++)
		reach->nodes[i].set = sets + reach->words * i;
	for (guint i = 0; i < reach->count; i++) {
		Node *node = &reach->nodes[i];

		if (!node->depth)
			search(reach, node);
		for (size_t k = 0; k < reach->words; k++)
			counts[i] += __builtin_popcountll(node->set[k]);
		counts[i] -= node->bit > 0;
	}
	return counts;
}
