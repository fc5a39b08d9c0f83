/* Solves a plan, and writes the ordered graph down as steps, with what blocks them. */
#include "driver/farm/plan/graph.h"
#include "recipe/dependency.h"

typedef struct {
	Plan *plan;
	json_t *document;
	GPtrArray *queue; /* of the walk that finds a step's "after" */
	unsigned walk;
} Writer;

/* A repository's package goes by its own name. */
static const char *owner_name(const Node *node)
{
	return node->recipe ? node->recipe->name : node->name;
}

static void add_name(json_t *object, const char *key, const char *name)
{
	json_array_append_new(json_object_get(object, key), json_string(name));
}

static void add_cause(Group *group, json_t *cause)
{
	if (!group->causes)
		group->causes = g_ptr_array_new();
	if (group->causes->len < PLAN_INHERITED_CAUSES && !g_ptr_array_find(group->causes, cause, NULL))
		g_ptr_array_add(group->causes, cause);
}

static json_t *missing_cause(Writer *writer, Need *need)
{
	if (need->cause)
		return need->cause;

	g_autofree char *name = dependency_name(need->text);
	GArray *offers = g_hash_table_lookup(writer->plan->offers, name);

	need->cause = json_pack("{so s[] s[]}", "dependency", document_new_string(need->text), "needed_by",
				"blocks");
	if (offers)
		document_set_string(need->cause, "offered", g_array_index(offers, Offer, 0).provision);
	json_array_append_new(document_array(writer->document, "missing_details"), need->cause);
	return need->cause;
}

static void note_missing(Writer *writer, const Node *node)
{
	node_each_edge(edge, node) {
		if (edge->to || edge->is_dropped)
			continue;

		json_t *cause = missing_cause(writer, edge->need);
		add_name(cause, "needed_by", owner_name(node));
		if (edge->kind == EDGE_HINT)
			continue;
		add_cause(node->group, cause);
		if (node_is_recipe(node))
			add_name(cause, "blocks", node->name);
	}
}

static void inherit_causes(const Node *node)
{
	node_each_edge(edge, node) {
		if (!edge->to || edge->is_dropped || edge->kind == EDGE_HINT ||
		    edge->to->group == node->group)
			continue;

		const GPtrArray *causes = edge->to->group->causes;
		for (guint i = 0; causes && i < causes->len; i++)
			add_cause(node->group, causes->pdata[i]);
	}
}

static void add_cycle_edges(json_t *edges, GHashTable *seen, const Node *node)
{
	node_each_edge(edge, node) {
		if (!edge->need || !edge->to || edge->to->group != node->group ||
		    edge_strength(edge) != STRENGTH_HARD)
			continue;
		if (!node_is_recipe(node) && edge->to->recipe == node->recipe)
			continue;
		if (!g_hash_table_add(seen, g_strjoin(" ", owner_name(node), edge->need->text, NULL)))
			continue;
		json_array_append_new(edges, json_pack("{ss ss ss so}", "from", owner_name(node), "to",
						       owner_name(edge->to), "kind",
						       edge->kind == EDGE_DEPENDS ? "depends" : "makedepends",
						       "dependency", document_new_string(edge->need->text)));
	}
}

static void add_cycle(Writer *writer, Group *group)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	json_t *members = json_array();
	json_t *cause = json_pack("{s[] s[]}", "edges", "blocks");

	for (const Node *node = group->members; node; node = node->next_member) {
		if (node_is_recipe(node))
			json_array_append_new(members, json_string(node->name));
		add_cycle_edges(json_object_get(cause, "edges"), seen, node);
	}
	json_array_append_new(document_array(writer->document, "cycles"), members);
	json_array_append_new(document_array(writer->document, "cycle_details"), cause);
	add_cause(group, cause);
}

/* Whether the recipe's step comes after all that its packages need, so that waiting for it is enough. */
static bool is_settled(const Node *recipe)
{
	return recipe->step >= 0 && !recipe->has_loose_ends;
}

static void enqueue_targets(Writer *writer, const Node *node)
{
	node_each_edge(edge, node) {
		if (!edge->to || edge->is_dropped)
			continue;

		/* The walk does not enter a cycle, which blocks the step anyway. */
		Node *recipe = edge->to->recipe;
		Node *next = recipe && (is_settled(recipe) || edge->to->group->is_cycle) ? recipe : edge->to;
		if (next->mark != writer->walk && !next->group->is_cycle) {
			next->mark = writer->walk;
			g_ptr_array_add(writer->queue, next);
		}
	}
}

static int compare_steps(const void *left, const void *right)
{
	return (*(Node *const *)left)->step - (*(Node *const *)right)->step;
}

static json_t *find_after(Writer *writer, const Node *recipe)
{
	GPtrArray *queue = writer->queue;
	json_t *after = json_array();

	writer->walk++;
	g_ptr_array_set_size(queue, 0);
	enqueue_targets(writer, recipe);
	for (guint i = 0; i < queue->len; i++)
		if (!node_is_recipe(queue->pdata[i]))
			enqueue_targets(writer, queue->pdata[i]);
	g_ptr_array_sort(queue, compare_steps);
	for (guint i = 0; i < queue->len; i++)
		if (((Node *)queue->pdata[i])->step >= 0)
			json_array_append_new(after, json_integer(((Node *)queue->pdata[i])->step));
	return after;
}

static json_t *find_reason(const Node *recipe)
{
	if (recipe->first_build)
		return json_string("check() has yet to run");
	if (recipe->changed)
		return json_sprintf("it installs %s, which is to be built", recipe->changed->name);
	return document_new_string(recipe->reason);
}

static void add_step(Writer *writer, Node *recipe)
{
	json_t *steps = document_array(writer->document, "steps");
	bool is_blocked = recipe->group->causes;

	node_each_edge(edge, recipe) {
		/* A mere hint must not keep a recipe from being built. */
		if (edge->kind == EDGE_HINT && edge->to && edge->to->group->causes && !is_blocked)
			edge->is_dropped = true;
		recipe->has_loose_ends |= edge->is_dropped && edge->kind != EDGE_CHECKDEPENDS;
	}
	json_array_append_new(steps, json_pack("{ss ss sb sb sb so so}", "pkgbase", recipe->name, "version",
					       recipe->version, "nocheck",
					       recipe->is_nocheck || writer->plan->nocheck, "recheck",
					       recipe->first_build != NULL, "blocked", is_blocked, "reason",
					       find_reason(recipe), "after", find_after(writer, recipe)));
	recipe->step = (int)json_array_size(steps) - 1;
}

/* "after" tells only of steps, and passes over a cycle. */
static void add_needs(Writer *writer, const Node *recipe)
{
	writer->walk++;
	node_each_edge(edge, recipe) {
		Node *needed = edge->to && !edge->is_base ? edge->to->recipe : NULL;

		if (!needed || g_str_equal(needed->name, recipe->name) || needed->mark == writer->walk)
			continue;
		needed->mark = writer->walk;
		json_array_append_new(
			document_array(document_object(writer->document, "needs"), recipe->name),
			json_string(needed->name));
	}
}

static void add_group(Writer *writer, Group *group)
{
	if (group->is_cycle)
		add_cycle(writer, group);
	for (const Node *node = group->members; node; node = node->next_member)
		note_missing(writer, node);
	for (const Node *node = group->members; node; node = node->next_member)
		inherit_causes(node);

	for (Node *node = group->members; node; node = node->next_member) {
		if (!node_is_recipe(node))
			continue;
		for (guint i = 0; group->causes && i < group->causes->len; i++)
			add_name(group->causes->pdata[i], "blocks", node->name);
		if (!node->first_build)
			add_needs(writer, node);
		if (node->state == RECIPE_WANTED && !group->is_cycle)
			add_step(writer, node);
		else if (node->state == RECIPE_HELD || node->state == RECIPE_CURRENT)
			json_array_append_new(
				document_array(writer->document, "held"),
				json_pack("{ss ss}", "pkgbase", node->name, "version", node->version));
	}
}

/* A recipe and its packages, or its two steps, can each have added the name. */
static void remove_repeats(json_t *cause, const char *key)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *names = json_array();

	document_each(name, json_object_get(cause, key))
		if (g_hash_table_add(seen, (char *)json_string_value(name)))
			json_array_append(names, name);
	json_object_set_new(cause, key, names);
}

static json_t *describe(Plan *plan)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	json_t *document = json_pack("{si ss s[] s[] s[] s[] s[] s[] sO}", "format", PLAN_FORMAT, "arch",
				     plan->arch, "steps", "held", "missing", "missing_details", "cycles",
				     "cycle_details", "duplicates", plan->duplicates);
	Writer writer = { plan, document, queue };

	for (guint i = 0; i < plan->nodes->len; i++)
		((Node *)plan->nodes->pdata[i])->mark = 0;
	for (guint i = 0; i < plan->order->len; i++)
		add_group(&writer, plan->order->pdata[i]);
	document_each(cause, json_object_get(document, "missing_details")) {
		remove_repeats(cause, "needed_by");
		remove_repeats(cause, "blocks");
		json_array_append(json_object_get(document, "missing"), json_object_get(cause, "dependency"));
	}
	document_each(cause, json_object_get(document, "cycle_details"))
		remove_repeats(cause, "blocks");
	return document;
}

json_t *plan_solve(Plan *plan)
{
	plan_link(plan);
	plan_group(plan);
	plan_order(plan);
	return describe(plan);
}
