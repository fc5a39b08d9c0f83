/* Takes recipes and packages into the graph. */
#include "driver/farm/plan/graph.h"
#include "recipe/dependency.h"

static void node_free(Node *node)
{
	g_array_unref(node->edges);
	g_free(node);
}

static void need_free(Need *need)
{
	g_clear_pointer(&need->candidates, g_ptr_array_unref);
	g_free(need);
}

Plan *plan_new(const char *arch, bool nocheck)
{
	Plan *plan = g_new0(Plan, 1);

	plan->arch = g_strdup(arch);
	plan->nocheck = nocheck;
	plan->strings = g_string_chunk_new(1 << 16);
	plan->nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_free);
	plan->recipes = g_ptr_array_new();
	plan->needs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)need_free);
	plan->offers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
	plan->groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
	plan->order = g_ptr_array_new();
	plan->duplicates = json_array();
	return plan;
}

void plan_free(Plan *plan)
{
	if (!plan)
		return;
	json_decref(plan->duplicates);
	g_ptr_array_unref(plan->order);
	g_ptr_array_unref(plan->groups);
	g_hash_table_unref(plan->offers);
	g_hash_table_unref(plan->needs);
	g_ptr_array_unref(plan->recipes);
	g_ptr_array_unref(plan->nodes);
	g_string_chunk_free(plan->strings);
	g_free(plan->arch);
	g_free(plan);
}

Node *plan_add_node(Plan *plan, const char *name, const char *version)
{
	Node *node = g_new0(Node, 1);

	node->name = g_string_chunk_insert(plan->strings, name);
	node->version = g_string_chunk_insert(plan->strings, version);
	node->edges = g_array_new(false, false, sizeof(Edge));
	node->step = -1;
	g_ptr_array_add(plan->nodes, node);
	return node;
}

static Need *find_need(Plan *plan, const char *text)
{
	Need *need = g_hash_table_lookup(plan->needs, text);

	if (!need) {
		need = g_new0(Need, 1);
		need->text = g_string_chunk_insert(plan->strings, text);
		g_hash_table_insert(plan->needs, (char *)need->text, need);
	}
	return need;
}

static void add_edges(Plan *plan, Node *node, EdgeKind kind, const char *const *dependencies)
{
	for (; *dependencies; dependencies++) {
		Edge edge = { .kind = kind, .need = find_need(plan, *dependencies) };
		g_array_append_val(node->edges, edge);
	}
}

static GArray *find_offers(Plan *plan, const char *provision)
{
	g_autofree char *name = dependency_name(provision);
	GArray *offers = g_hash_table_lookup(plan->offers, name);

	if (!offers) {
		offers = g_array_new(false, false, sizeof(Offer));
		g_hash_table_insert(plan->offers, g_steal_pointer(&name), offers);
	}
	return offers;
}

static void add_offer(Plan *plan, Node *package, const char *provision, bool is_own_name)
{
	Offer offer = { package, g_string_chunk_insert(plan->strings, provision), is_own_name };

	g_array_append_val(find_offers(plan, provision), offer);
}

static Node *find_package(Plan *plan, const char *name)
{
	GArray *offers = g_hash_table_lookup(plan->offers, name);

	for (guint i = 0; offers && i < offers->len; i++) {
		const Offer *offer = &g_array_index(offers, Offer, i);
		if (offer->is_own_name)
			return offer->package;
	}
	return NULL;
}

static Node *add_package(Plan *plan, const char *name, const char *version, const char *const *provides,
			 const char *const *depends)
{
	Node *package = plan_add_node(plan, name, version);
	g_autofree char *itself = g_strconcat(name, "=", version, NULL);

	add_offer(plan, package, itself, true);
	for (; *provides; provides++)
		add_offer(plan, package, *provides, false);
	add_edges(plan, package, EDGE_DEPENDS, depends);
	return package;
}

static void add_product(Plan *plan, Node *recipe, const Srcinfo *srcinfo, const char *name,
			const char *const *build_depends)
{
	g_auto(GStrv) provides = srcinfo_values(srcinfo, name, "provides", plan->arch);
	g_auto(GStrv) depends = srcinfo_values(srcinfo, name, "depends", plan->arch);
	const Node *rival = find_package(plan, name);
	Node *package = add_package(plan, name, recipe->version, (const char *const *)provides,
				    (const char *const *)depends);
	Edge product = { .kind = EDGE_PRODUCT, .to = recipe };

	package->recipe = recipe;
	g_array_prepend_val(package->edges, product);
	if (!g_strv_equal((const char *const *)depends, build_depends))
		add_edges(plan, recipe, EDGE_HINT, (const char *const *)depends);
	if (rival)
		json_array_append_new(plan->duplicates, json_pack("{ss s[ss]}", "pkgname", name, "pkgbases",
								  rival->recipe->name, recipe->name));
}

void plan_add_recipe(Plan *plan, const Srcinfo *srcinfo, RecipeState state, const char *reason)
{
	g_autofree char *version = srcinfo_version(srcinfo);
	g_auto(GStrv) depends = srcinfo_values(srcinfo, NULL, "depends", plan->arch);
	g_auto(GStrv) makedepends = srcinfo_values(srcinfo, NULL, "makedepends", plan->arch);
	g_auto(GStrv) checkdepends = srcinfo_values(srcinfo, NULL, "checkdepends", plan->arch);
	g_auto(GStrv) pkgnames = srcinfo_pkgnames(srcinfo);
	Node *recipe = plan_add_node(plan, srcinfo_pkgbase(srcinfo), version);

	recipe->recipe = recipe;
	recipe->state = state == RECIPE_UNCHECKED && plan->nocheck ? RECIPE_CURRENT : state;
	recipe->reason = reason ? g_string_chunk_insert_const(plan->strings, reason) : NULL;
	g_ptr_array_add(plan->recipes, recipe);
	add_edges(plan, recipe, EDGE_DEPENDS, (const char *const *)depends);
	add_edges(plan, recipe, EDGE_MAKEDEPENDS, (const char *const *)makedepends);
	if (!plan->nocheck)
		add_edges(plan, recipe, EDGE_CHECKDEPENDS, (const char *const *)checkdepends);
	for (char **name = pkgnames; *name; name++)
		add_product(plan, recipe, srcinfo, *name, (const char *const *)depends);
}

void plan_add_test_depends(Plan *plan, const char *const *depends)
{
	Node *recipe = plan->recipes->pdata[plan->recipes->len - 1];

	for (; *depends; depends++) {
		const Edge edge = { .kind = EDGE_HINT,
				    .need = find_need(plan, *depends),
				    .is_optional = true };

		g_array_append_val(recipe->edges, edge);
	}
}

void plan_add_base(Plan *plan, const char *const *base)
{
	for (; *base; base++) {
		const Edge edge = { .kind = EDGE_HINT, .need = find_need(plan, *base), .is_base = true };

		for (guint i = 0; i < plan->recipes->len; i++)
			g_array_append_val(((Node *)plan->recipes->pdata[i])->edges, edge);
	}
}

void plan_add_package(Plan *plan, bool is_local, const char *name, const char *version,
		      const char *const *provides, const char *const *depends)
{
	bool is_superseded = find_package(plan, name);
	Node *package = add_package(plan, name, version, provides, depends);

	package->is_upstream = !is_local;
	package->is_superseded = is_superseded;
}
