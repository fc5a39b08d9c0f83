/* Orders the groups depth first. Every loop among groups has an edge that can be dropped. When the walk meets
 * one, it drops the weakest and backs up to it, so no edge is dropped that is not on a loop. */
#include "driver/farm/plan/graph.h"

/* The edge that the walk is at in this group, skipping those that ask for no more work. NULL at the end. */
static Edge *current_edge(Group *group)
{
	for (; group->cursor; group->cursor = group->cursor->next_member, group->cursor_edge = 0) {
		for (; group->cursor_edge < group->cursor->edges->len; group->cursor_edge++) {
			Edge *edge = &g_array_index(group->cursor->edges, Edge, group->cursor_edge);

			if (edge->to && !edge->is_dropped && edge->to->group != group &&
			    edge->to->group->progress != GROUP_ORDERED)
				return edge;
		}
	}
	return NULL;
}

/* Among equals, the recipe with the most users goes first: that opens the most other loops too. */
static bool is_weaker(Group *group, Group *other)
{
	Strength strength = edge_strength(current_edge(group));
	Strength other_strength = edge_strength(current_edge(other));

	if (strength != other_strength)
		return strength < other_strength;
	return group->cursor->users > other->cursor->users;
}

static void drop(Node *node, Edge *weakest)
{
	weakest->is_dropped = true;
	if (edge_strength(weakest) != STRENGTH_CHECK)
		return;
	node->is_nocheck = true;
	node_each_edge(edge, node)
		edge->is_dropped |= edge->kind == EDGE_CHECKDEPENDS;
}

/* The loop runs from `start` to the end of the path. */
static void open_loop(GPtrArray *path, const Group *start)
{
	guint weakest = path->len - 1;

	for (guint i = weakest; path->pdata[i] != start;)
		if (is_weaker(path->pdata[--i], path->pdata[weakest]))
			weakest = i;

	Group *group = path->pdata[weakest];
	drop(group->cursor, current_edge(group));
	while (path->len > weakest + 1)
		((Group *)g_ptr_array_steal_index(path, path->len - 1))->progress = GROUP_NEW;
}

static void order_from(Plan *plan, Group *start)
{
	if (start->progress == GROUP_ORDERED)
		return;

	g_autoptr(GPtrArray) path = g_ptr_array_new();
	g_ptr_array_add(path, start);
	while (path->len) {
		Group *group = path->pdata[path->len - 1];
		const Edge *edge = current_edge(group);

		group->progress = edge ? GROUP_OPEN : GROUP_ORDERED;
		if (!edge)
			g_ptr_array_add(plan->order, g_ptr_array_steal_index(path, path->len - 1));
		else if (edge->to->group->progress == GROUP_OPEN)
			open_loop(path, edge->to->group);
		else
			g_ptr_array_add(path, edge->to->group);
	}
}

/* Nothing points to the new node, so it is on no loop. */
static void add_recheck(Plan *plan, Node *recipe)
{
	Node *again = plan_add_node(plan, recipe->name, recipe->version);

	again->recipe = again;
	again->first_build = recipe;
	again->group = g_new0(Group, 1);
	again->group->members = again->group->cursor = again;
	g_ptr_array_add(plan->groups, again->group);

	Edge first = { .kind = EDGE_PRODUCT, .to = recipe };
	g_array_append_val(again->edges, first);
	node_each_edge(edge, recipe) {
		Edge copy = { edge->to, edge->need, edge->kind };
		if (edge->kind != EDGE_HINT)
			g_array_append_val(again->edges, copy);
	}
	order_from(plan, again->group);
}

void plan_order(Plan *plan)
{
	for (guint i = 0; i < plan->recipes->len; i++)
		order_from(plan, ((Node *)plan->recipes->pdata[i])->group);
	for (guint i = 0; i < plan->recipes->len; i++) {
		Node *recipe = plan->recipes->pdata[i];

		if ((recipe->is_nocheck && !recipe->group->is_cycle) || recipe->state == RECIPE_UNCHECKED)
			add_recheck(plan, recipe);
	}
}
