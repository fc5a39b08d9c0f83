/* Finds the nodes that reach each other by edges that cannot be dropped: Tarjan's algorithm, with a stack of
 * its own, since a chain of recipes can be longer than the C stack is deep. */
#include "driver/farm/plan/graph.h"

enum {
	/* Another provider can lead into another cycle, so the choice is revised a few times. */
	PROVIDER_ROUNDS = 4
};

typedef struct {
	Plan *plan;
	GPtrArray *path;
	GPtrArray *ungrouped;
	unsigned visits;
} Search;

void group_free(Group *group)
{
	g_clear_pointer(&group->causes, g_ptr_array_unref);
	g_free(group);
}

static bool is_hard(const Edge *edge)
{
	return edge->to && !edge->is_dropped && edge_strength(edge) == STRENGTH_HARD;
}

static void enter(Search *search, Node *node)
{
	node->mark = node->low = ++search->visits;
	g_ptr_array_add(search->path, node);
	g_ptr_array_add(search->ungrouped, node);
}

static void close_group(Search *search, const Node *root)
{
	Group *group = g_new0(Group, 1);
	bool has_recipe = false;

	while (group->members != root) {
		Node *member = g_ptr_array_steal_index(search->ungrouped, search->ungrouped->len - 1);

		member->group = group;
		member->next_member = group->members;
		group->members = member;
		has_recipe |= node_is_recipe(member);
	}
	group->is_cycle = has_recipe && root->next_member;
	group->cursor = group->members;
	g_ptr_array_add(search->plan->groups, group);
}

static void search_from(Search *search, Node *start)
{
	enter(search, start);
	while (search->path->len) {
		Node *node = search->path->pdata[search->path->len - 1];

		if (node->next_edge == node->edges->len) {
			g_ptr_array_set_size(search->path, (int)search->path->len - 1);
			if (node->low == node->mark)
				close_group(search, node);
			continue;
		}

		/* An edge is looked at again when the search comes back from its end. */
		const Edge *edge = &g_array_index(node->edges, Edge, node->next_edge);
		if (is_hard(edge) && !edge->to->mark) {
			enter(search, edge->to);
			continue;
		}
		if (is_hard(edge) && !edge->to->group)
			node->low = MIN(node->low, edge->to->low);
		node->next_edge++;
	}
}

static void find_groups(Plan *plan)
{
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_autoptr(GPtrArray) ungrouped = g_ptr_array_new();
	Search search = { plan, path, ungrouped };

	g_ptr_array_set_size(plan->groups, 0);
	for (guint i = 0; i < plan->nodes->len; i++) {
		Node *node = plan->nodes->pdata[i];

		node->group = NULL;
		node->mark = node->next_edge = 0;
	}
	for (guint i = 0; i < plan->nodes->len; i++)
		if (!((Node *)plan->nodes->pdata[i])->mark)
			search_from(&search, plan->nodes->pdata[i]);
}

/* Moves an edge of a cycle to a later candidate outside it, such as a bootstrap package. */
static bool leave_cycle(const Node *node, Edge *edge)
{
	const GPtrArray *candidates = edge->need->candidates;
	bool is_later = false;

	for (guint i = 0; i < candidates->len; i++) {
		Node *candidate = candidates->pdata[i];

		if (is_later && candidate->group != node->group && candidate->recipe != node) {
			edge->to = candidate;
			return true;
		}
		is_later |= candidate == edge->to;
	}
	return false;
}

static bool revise_providers(Plan *plan)
{
	bool revised = false;

	for (guint i = 0; i < plan->nodes->len; i++) {
		Node *node = plan->nodes->pdata[i];

		if (!node->group->is_cycle)
			continue;
		node_each_edge(edge, node)
			if (edge->need && is_hard(edge) && edge->to->group == node->group)
				revised |= leave_cycle(node, edge);
	}
	return revised;
}

void plan_group(Plan *plan)
{
	find_groups(plan);
	for (int round = 0; round < PROVIDER_ROUNDS && revise_providers(plan); round++)
		find_groups(plan);
}
