/* Whether each package can be installed, and then finds its libraries. */
#include <string.h>

#include "inspect/linkage.h"
#include "recipe/dependency.h"
#include "repo/check.h"
#include "repo/ledger.h"

typedef struct Node Node;
struct Node {
	const RepoPackage *package;
	GPtrArray *needs;  /* for each of its depends, a GPtrArray of the Nodes that satisfy it; NULL until
			      reached */
	GPtrArray *rivals; /* the Nodes that it conflicts with */
	const char *unmet; /* its first dependency that nothing satisfies */
	guint walk;	   /* the last one that has installed it */
};

typedef struct {
	Check *check;
	GHashTable *nodes;	/* by RepoPackage */
	GHashTable *satisfiers; /* a dependency -> GPtrArray of Nodes */
	GPtrArray *installed;	/* the Nodes of this walk */
	guint walk;
	GHashTable *sonames; /* of the repository's libraries in the loader's folders */
	GHashTable *stems;   /* the same, up to ".so" */
	json_t *wanted;	     /* {soname: [package]} for those that the repository does not have */

} Solver;

static void node_free(Node *node)
{
	g_clear_pointer(&node->needs, g_ptr_array_unref);
	g_clear_pointer(&node->rivals, g_ptr_array_unref);
	g_free(node);
}

static Node *node_of(Solver *solver, const RepoPackage *package)
{
	if (!g_hash_table_contains(solver->nodes, package))
		g_hash_table_insert(solver->nodes, (void *)package,
				    g_memdup2(&(Node){ package }, sizeof(Node)));
	return g_hash_table_lookup(solver->nodes, package);
}

static GPtrArray *find_satisfiers(Solver *solver, const char *dependency)
{
	GPtrArray *found = g_hash_table_lookup(solver->satisfiers, dependency);

	if (found)
		return found;
	found = package_set_satisfiers(solver->check->listing->packages, dependency);
	for (guint i = 0; i < found->len; i++)
		found->pdata[i] = node_of(solver, found->pdata[i]);
	g_hash_table_insert(solver->satisfiers, g_strdup(dependency), found);
	return found;
}

static void link_node(Solver *solver, Node *node)
{
	if (node->needs)
		return;

	g_auto(GStrv) conflicts = repo_package_values(node->package, "%CONFLICTS%");
	node->needs = g_ptr_array_new();
	node->rivals = g_ptr_array_new();
	for (char **dependency = node->package->depends; *dependency; dependency++) {
		GPtrArray *satisfiers = find_satisfiers(solver, *dependency);

		g_ptr_array_add(node->needs, satisfiers);
		if (!satisfiers->len && !node->unmet)
			node->unmet = *dependency;
	}
	for (char **conflict = conflicts; *conflict; conflict++)
		g_ptr_array_extend(node->rivals, find_satisfiers(solver, *conflict), NULL, NULL);
}

static Node *find_installed(const Solver *solver, const GPtrArray *nodes, const Node *but)
{
	for (guint i = 0; i < nodes->len; i++)
		if (((Node *)nodes->pdata[i])->walk == solver->walk && nodes->pdata[i] != but)
			return nodes->pdata[i];
	return NULL;
}

static void install(Solver *solver, Node *node)
{
	if (node->walk == solver->walk)
		return;
	node->walk = solver->walk;
	link_node(solver, node);
	g_ptr_array_add(solver->installed, node);
}

static Node *choose_provider(Solver *solver, const GPtrArray *providers)
{
	Node *present = find_installed(solver, providers, NULL);

	for (guint i = 0; !present && i < providers->len; i++) {
		Node *node = providers->pdata[i];

		link_node(solver, node);
		if (!node->unmet && !find_installed(solver, node->rivals, node))
			return node;
	}
	return present ?: providers->pdata[0];
}

/* Choices among providers come last, so that one which is needed anyway wins. */
static void walk_from(Solver *solver, const RepoPackage *package)
{
	g_autoptr(GPtrArray) choices = g_ptr_array_new();

	solver->walk++;
	g_ptr_array_set_size(solver->installed, 0);
	install(solver, node_of(solver, package));
	for (guint next = 0, choice = 0; next < solver->installed->len || choice < choices->len;) {
		if (next == solver->installed->len) {
			install(solver, choose_provider(solver, choices->pdata[choice++]));
			continue;
		}

		const GPtrArray *needs = ((Node *)solver->installed->pdata[next++])->needs;
		for (guint i = 0; i < needs->len; i++) {
			GPtrArray *satisfiers = needs->pdata[i];

			if (satisfiers->len == 1)
				install(solver, satisfiers->pdata[0]);
			else if (satisfiers->len)
				g_ptr_array_add(choices, satisfiers);
		}
	}
}

static void check_installation(Solver *solver, const RepoPackage *package)
{
	const Node *own = solver->installed->pdata[0];

	for (guint i = 0; i < own->needs->len; i++)
		if (!((GPtrArray *)own->needs->pdata[i])->len)
			check_problem(solver->check, package, "missing-dependency", package->depends[i],
				      "It depends on %s, which nothing provides.", package->depends[i]);
	for (guint i = 0; !own->unmet && i < solver->installed->len; i++) {
		const Node *node = solver->installed->pdata[i],
			   *rival = find_installed(solver, node->rivals, node);
		const char *name = node->package->name;
		json_t *problem = NULL;

		if (node->unmet)
			problem = check_problem(solver->check, package, "missing-dependency", node->unmet,
						"It needs %s, which depends on %s, which nothing provides.",
						name, node->unmet);
		else if (rival)
			problem = check_problem(solver->check, package, "conflict", rival->package->name,
						"Installing it takes both %s and %s, which conflict.", name,
						rival->package->name);
		if (problem) {
			document_set_string(problem, "other", name);
			return;
		}
	}
}

static char *stem_of(const char *soname)
{
	const char *end = strstr(soname, ".so");

	return end ? g_strndup(soname, end - soname) : g_strdup(soname);
}

static bool is_installed(const Solver *solver, const char *soname)
{
	for (guint i = 0; i < solver->installed->len; i++) {
		const RepoPackage *package = ((Node *)solver->installed->pdata[i])->package;

		if (package->folder &&
		    strings_hold(line_private(json_object_get(solver->check->ledger, package->sha256)),
				 soname))
			return true;
	}
	return false;
}

static GStrv optional_dependencies(const RepoPackage *package)
{
	GStrv optional = repo_package_values(package, "%OPTDEPENDS%");

	for (char **line = optional; *line; line++)
		*(strstr(*line, ": ") ?: strchr(*line, '\0')) = '\0';
	return optional;
}

/* A plug-in may need a library of an optional dependency. */
static void install_optional(Solver *solver, const RepoPackage *package)
{
	g_auto(GStrv) optional = optional_dependencies(package);

	for (char **dependency = optional; *dependency; dependency++) {
		const GPtrArray *satisfiers = find_satisfiers(solver, *dependency);

		if (satisfiers->len)
			install(solver, satisfiers->pdata[0]);
	}
}

static void gather_wanted(Solver *solver, const RepoPackage *package)
{
	install_optional(solver, package);
	document_each(need, line_needs(json_object_get(solver->check->ledger, package->sha256))) {
		const char *soname = json_string_value(need) ?: "";

		if (g_hash_table_contains(solver->sonames, soname))
			continue;

		g_autofree char *stem = stem_of(soname);
		if ((!linkage_is_runtime(soname) || g_hash_table_contains(solver->stems, stem)) &&
		    !is_installed(solver, soname))
			json_array_append_new(document_array(solver->wanted, soname),
					      json_string(package->name));
	}
}

/* The files of a package that the repository hides do not count. Stage 0 has more packages than it has
 * offered. */
static void strike_offered(const char *key, char *paths, void *data)
{
	Solver *solver = data;
	g_autofree char *name = repo_db_entry_name(key);
	const RepoPackage *package = package_set_find(solver->check->listing->packages, name);
	const Node *node = package ? g_hash_table_lookup(solver->nodes, package) : NULL;

	if (package && package->folder)
		return;
	for (char *path; json_object_size(solver->wanted) && (path = strsep(&paths, "\n"));) {
		const char *file = strrchr(path, '/');

		if (file && json_object_get(solver->wanted, file + 1) &&
		    (!package || (node && node->walk) || library_is_public(path)))
			json_object_del(solver->wanted, file + 1);
	}
}

static bool ask_for_libraries(Solver *solver, GError **error)
{
	Backdrop *backdrop = solver->check->backdrop;
	const GPtrArray *all = package_set_list(solver->check->listing->packages);
	g_autoptr(GPtrArray) reached = g_ptr_array_new();

	for (char **name = backdrop->base; *name; name++) {
		const RepoPackage *package = package_set_satisfier(solver->check->listing->packages, *name);

		if (package)
			walk_from(solver, package);
	}
	for (guint i = solver->check->count; i < all->len; i++)
		if (node_of(solver, all->pdata[i])->walk)
			g_ptr_array_add(reached, all->pdata[i]);
	return backdrop->visit_files(backdrop, reached, strike_offered, solver, error);
}

static bool ask_for_packages(Check *check, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_addv(builder, (const char **)check->backdrop->base);
	check_each(package, check) {
		g_auto(GStrv) optional = optional_dependencies(package);

		g_strv_builder_addv(builder, (const char **)optional);
	}

	g_auto(GStrv) further = g_strv_builder_end(builder);
	return check->backdrop->offer(check->backdrop, check->name, (const char *const *)further,
				      check->listing->packages, error);
}

bool check_needs(Check *check, GError **error)
{
	g_autoptr(GHashTable) nodes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)node_free);
	g_autoptr(GHashTable) satisfiers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) installed = g_ptr_array_new();
	g_autoptr(GHashTable) sonames = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(json_t) wanted = json_object();
	Solver solver = { check, nodes, satisfiers, installed, 0, sonames, stems, wanted };

	if (check->backdrop && !ask_for_packages(check, error))
		return false;
	check_each(package, check)
		document_each(soname, line_sonames(ledger_line(check->ledger, package))) {
			g_hash_table_add(sonames, (char *)(json_string_value(soname) ?: ""));
			g_hash_table_add(stems, stem_of(json_string_value(soname) ?: ""));
		}
	check_each(package, check) {
		walk_from(&solver, package);
		check_installation(&solver, package);
		gather_wanted(&solver, package);
	}
	if (check->backdrop && json_object_size(wanted) && !ask_for_libraries(&solver, error))
		return false;

	g_auto(GStrv) missing = document_sorted_keys(wanted);
	for (char **soname = missing; *soname; soname++)
		document_each(name, json_object_get(wanted, *soname))
			check_problem(
				check, package_set_find(check->listing->packages, json_string_value(name)),
				"missing-library", *soname, "It needs %s, which no package has.", *soname);
	return true;
}

static bool names_as_conflict(const RepoPackage *package, const RepoPackage *other)
{
	g_auto(GStrv) conflicts = repo_package_values(package, "%CONFLICTS%");
	g_autofree char *itself = g_strconcat(other->name, "=", other->version, NULL);
	g_auto(GStrv) provisions = strings_join(STRINGS(itself), (const char *const *)other->provides);

	for (char **conflict = conflicts; *conflict; conflict++)
		for (char **provision = provisions; *provision; provision++)
			if (dependency_is_met(*conflict, *provision))
				return true;
	return false;
}

bool packages_conflict(const RepoPackage *left, const RepoPackage *right)
{
	return names_as_conflict(left, right) || names_as_conflict(right, left);
}
