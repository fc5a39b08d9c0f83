/* Chooses each dependency's provider, and finds the recipes that a changed dependency makes stale. */
#include <alpm.h>

#include "driver/farm/plan/graph.h"
#include "recipe/dependency.h"

static bool offer_meets(const Offer *offer, const Need *need)
{
	/* makepkg adds a library's version only when it packages it. */
	if (offer->package->recipe && g_str_has_suffix(offer->provision, ".so"))
		return true;
	return dependency_is_met(need->text, offer->provision);
}

/* Ours before the profile's; then a package of that name before a provider, a recipe's before a stored one,
 * and the newest first. */
static int compare_offers(const void *left_offer, const void *right_offer)
{
	const Offer *left = left_offer;
	const Offer *right = right_offer;

	if (left->package->is_upstream != right->package->is_upstream)
		return left->package->is_upstream ? 1 : -1;
	if (left->is_own_name != right->is_own_name)
		return left->is_own_name ? -1 : 1;
	if (!left->package->recipe != !right->package->recipe)
		return left->package->recipe ? -1 : 1;
	if (left->is_own_name)
		return alpm_pkg_vercmp(right->package->version, left->package->version);
	return g_strcmp0(left->package->name, right->package->name);
}

static void sort_offers(void *name G_GNUC_UNUSED, void *offers, void *data G_GNUC_UNUSED)
{
	g_array_sort(offers, compare_offers);
}

static void find_candidates(void *text, void *value, void *data)
{
	const Plan *plan = data;
	Need *need = value;
	g_autofree char *name = dependency_name(text);
	GArray *offers = g_hash_table_lookup(plan->offers, name);

	need->candidates = g_ptr_array_new();
	for (guint i = 0; offers && i < offers->len; i++) {
		const Offer *offer = &g_array_index(offers, Offer, i);

		if (!offer_meets(offer, need))
			continue;
		if (!offer->package->recipe)
			need->is_available = true;
		if (!offer->package->is_superseded)
			g_ptr_array_add(need->candidates, offer->package);
	}
}

/* A package takes the best. A recipe cannot install its own product, so it takes that one last. */
static Node *choose_provider(const Node *node, const Edge *edge)
{
	const GPtrArray *candidates = edge->need->candidates;
	bool installs = node_is_recipe(node) && edge->kind != EDGE_HINT;

	for (guint i = 0; installs && i < candidates->len; i++)
		if (((Node *)candidates->pdata[i])->recipe != node)
			return candidates->pdata[i];
	return candidates->len ? candidates->pdata[0] : NULL;
}

/* Where two recipes make one package, its users wait for both. */
static void hint_at_rivals(Node *node)
{
	guint count = node_is_recipe(node) ? node->edges->len : 0;

	for (guint i = 0; i < count; i++) {
		Edge chosen = g_array_index(node->edges, Edge, i);

		for (guint k = 0; chosen.to && k < chosen.need->candidates->len; k++) {
			Edge hint = { chosen.need->candidates->pdata[k], chosen.need, EDGE_HINT };

			if (hint.to != chosen.to && hint.to->recipe != node &&
			    g_str_equal(hint.to->name, chosen.to->name))
				g_array_append_val(node->edges, hint);
		}
	}
}

static void link_node(Node *node)
{
	guint kept = 0;

	node_each_edge(edge, node) {
		if (edge->need)
			edge->to = choose_provider(node, edge);

		bool is_idle = edge->to ? edge->kind == EDGE_HINT && edge->to->recipe == node
					: !edge->need || edge->need->is_available || edge->is_base ||
						  edge->is_optional;
		if (is_idle)
			continue;
		if (edge->need && edge->to && edge->to->recipe)
			edge->to->recipe->users++;
		g_array_index(node->edges, Edge, kept++) = *edge;
	}
	g_array_set_size(node->edges, kept);
	hint_at_rivals(node);
}

/* node -> GPtrArray of the nodes whose edges lead to it */
static GHashTable *reverse_edges(const Plan *plan)
{
	GHashTable *users = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

	for (guint i = 0; i < plan->nodes->len; i++) {
		Node *node = plan->nodes->pdata[i];

		node_each_edge(edge, node) {
			if (!edge->to || (edge->kind == EDGE_HINT && !edge->is_base))
				continue;
			if (!g_hash_table_contains(users, edge->to))
				g_hash_table_insert(users, edge->to, g_ptr_array_new());
			g_ptr_array_add(g_hash_table_lookup(users, edge->to), node);
		}
	}
	return users;
}

static void spread_changes(Plan *plan)
{
	g_autoptr(GPtrArray) changed = g_ptr_array_new();

	for (guint i = 0; i < plan->recipes->len; i++) {
		Node *recipe = plan->recipes->pdata[i];

		recipe->mark = recipe->state == RECIPE_WANTED || recipe->state == RECIPE_HELD;
		if (recipe->state == RECIPE_WANTED)
			g_ptr_array_add(changed, recipe);
	}
	if (changed->len == plan->recipes->len)
		return;

	g_autoptr(GHashTable) all_users = reverse_edges(plan);
	for (guint next = 0; next < changed->len; next++) {
		Node *used = changed->pdata[next];
		const GPtrArray *users = g_hash_table_lookup(all_users, used);

		for (guint i = 0; users && i < users->len; i++) {
			Node *user = users->pdata[i];

			if (user->mark)
				continue;
			user->mark = true;
			user->changed = node_is_recipe(used) ? used : used->changed;
			user->is_unchanged = node_is_recipe(user);
			user->state = RECIPE_WANTED;
			g_ptr_array_add(changed, user);
		}
	}
}

void plan_link(Plan *plan)
{
	g_hash_table_foreach(plan->offers, sort_offers, NULL);
	g_hash_table_foreach(plan->needs, find_candidates, plan);
	for (guint i = 0; i < plan->nodes->len; i++)
		link_node(plan->nodes->pdata[i]);
	spread_changes(plan);

	/* What is not built waits for nothing. */
	for (guint i = 0; i < plan->recipes->len; i++) {
		Node *recipe = plan->recipes->pdata[i];

		node_each_edge(edge, recipe)
			edge->is_dropped = recipe->state != RECIPE_WANTED;
	}
}

Strength edge_strength(const Edge *edge)
{
	if (edge->kind == EDGE_PRODUCT)
		return STRENGTH_HARD;
	if (edge->kind == EDGE_HINT)
		return STRENGTH_HINT;
	if (edge->kind == EDGE_CHECKDEPENDS)
		return edge->need->is_available ? STRENGTH_OLD_FOR_CHECK : STRENGTH_CHECK;
	if (!edge->need->is_available)
		return STRENGTH_HARD;
	return edge->to->recipe && edge->to->recipe->is_unchanged ? STRENGTH_OLD_UNCHANGED : STRENGTH_OLD;
}
