#include "driver/update/compare.h"

#include <alpm.h>
#include <string.h>

#include "base/files.h"
#include "driver/update/reach.h"
#include "recipe/dependency.h"
#include "repo/package_set.h"

typedef struct {
	const char *name;
	guint index;
	const char *version, *upstream;
	const GPtrArray *repository; /* upstream's that has it */
	LagState state;
	unsigned blocks;
	unsigned mentions; /* in the dependencies of what is due */
} Pkgbase;

typedef struct {
	GPtrArray *pkgbases;
	GHashTable *by_name;
	GPtrArray *released; /* upstream's packages that no repository of higher rank hides */
	GHashTable *makers;  /* the name of each of those -> its Pkgbase */
} Comparison;

static Pkgbase *find_pkgbase(Comparison *comparison, const char *name)
{
	Pkgbase *pkgbase = g_hash_table_lookup(comparison->by_name, name);

	if (!pkgbase) {
		pkgbase = g_memdup2(&(Pkgbase){ name, comparison->pkgbases->len }, sizeof(Pkgbase));
		g_ptr_array_add(comparison->pkgbases, pkgbase);
		g_hash_table_insert(comparison->by_name, (char *)name, pkgbase);
	}
	return pkgbase;
}

static const char *newer(const char *known, const char *version)
{
	return !known || alpm_pkg_vercmp(version, known) > 0 ? version : known;
}

static void add_upstream(Comparison *comparison, const GPtrArray *repository)
{
	for (guint i = 0; i < repository->len; i++) {
		RepoPackage *package = repository->pdata[i];
		Pkgbase *pkgbase = find_pkgbase(comparison, package->base);

		if (pkgbase->repository && pkgbase->repository != repository)
			continue;
		pkgbase->repository = repository;
		pkgbase->upstream = newer(pkgbase->upstream, package->version);
	}
	for (guint i = 0; i < repository->len; i++) {
		RepoPackage *package = repository->pdata[i];
		Pkgbase *pkgbase = find_pkgbase(comparison, package->base);

		if (!g_str_equal(package->version, pkgbase->upstream) ||
		    g_hash_table_contains(comparison->makers, package->name))
			continue;
		g_hash_table_insert(comparison->makers, package->name, pkgbase);
		g_ptr_array_add(comparison->released, package);
	}
}

/* A port may copy a pkgbase's `any` packages before it has built the others, so within a repository the
 * oldest counts. Packages that upstream no longer makes count only if there are no others. */
static void add_port(Comparison *comparison, const GPtrArray *repository)
{
	g_autoptr(GHashTable) oldest = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < repository->len; i++) {
		const RepoPackage *package = repository->pdata[i];
		Pkgbase *pkgbase = find_pkgbase(comparison, package->base);
		const char *known = g_hash_table_lookup(oldest, pkgbase);

		if (g_hash_table_lookup(comparison->makers, package->name) == pkgbase &&
		    (!known || alpm_pkg_vercmp(package->version, known) < 0))
			g_hash_table_insert(oldest, pkgbase, package->version);
	}
	for (guint i = 0; i < repository->len; i++) {
		const RepoPackage *package = repository->pdata[i];
		Pkgbase *pkgbase = find_pkgbase(comparison, package->base);

		pkgbase->version =
			newer(pkgbase->version, g_hash_table_lookup(oldest, pkgbase) ?: package->version);
	}
}

static bool is_ports_own(const char *ports, const char *pkgbase)
{
	g_autofree char *path = ports ? g_build_filename(ports, pkgbase, "PKGBUILD", NULL) : NULL;

	return path && file_exists(path);
}

/* pacman's order puts a port's rebuild, 1.1, between upstream's 1 and 2. */
static LagState judge(const Sides *sides, const Pkgbase *pkgbase)
{
	if (!pkgbase->upstream)
		return is_ports_own(sides->ports, pkgbase->name) ? LAG_CURRENT : LAG_REMOVED;
	if (g_hash_table_contains(sides->blacklist, pkgbase->name))
		return LAG_BLACKLISTED;
	if (!pkgbase->version)
		return LAG_MISSING;
	return alpm_pkg_vercmp(pkgbase->version, pkgbase->upstream) < 0 ? LAG_OUTDATED : LAG_CURRENT;
}

/* Upstream's dependencies have all been met there, so names are enough. A soname's version tells providers
 * apart. */
static GHashTable *index_providers(const Comparison *comparison)
{
	GHashTable *providers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = comparison->released->len; i-- > 0;) {
		const RepoPackage *package = comparison->released->pdata[i];
		Pkgbase *pkgbase = g_hash_table_lookup(comparison->makers, package->name);

		for (char **provision = package->provides; *provision; provision++) {
			g_hash_table_insert(providers, g_strdup(*provision), pkgbase);
			g_hash_table_insert(providers, dependency_name(*provision), pkgbase);
		}
	}
	return providers;
}

static void add_needs(const Comparison *comparison, GHashTable *providers, const RepoPackage *package,
		      const char *heading, Reach *reach)
{
	const Pkgbase *user = g_hash_table_lookup(comparison->makers, package->name);
	const char *line = strstr(package->desc, heading);

	for (line = line ? line + strlen(heading) : ""; *line && *line != '\n'; line += *line == '\n') {
		g_autofree char *dependency = g_strndup(line, strcspn(line, "\n"));
		g_autofree char *name = dependency_name(dependency);
		Pkgbase *needed = g_hash_table_lookup(comparison->makers, name) ?: g_hash_table_lookup(providers, dependency) ?: g_hash_table_lookup(providers, name);

		if (needed && needed != user) {
			reach_add_edge(reach, needed->index, user->index);
			needed->mentions += lag_is_due(user->state);
		}
		line += strlen(dependency);
	}
}

/* What is due waits for all that its build installs, also by way of packages that are current. */
static void count_blocked(const Comparison *comparison)
{
	g_autoptr(GHashTable) providers = index_providers(comparison);
	g_autoptr(Reach) reach = reach_new(comparison->pkgbases->len);

	for (guint i = 0; i < comparison->released->len; i++) {
		const RepoPackage *package = comparison->released->pdata[i];
		const Pkgbase *pkgbase = g_hash_table_lookup(comparison->makers, package->name);

		if (pkgbase->state != LAG_BLACKLISTED)
			add_needs(comparison, providers, package, "%DEPENDS%\n", reach);
		if (!lag_is_due(pkgbase->state))
			continue;
		reach_mark(reach, pkgbase->index);
		add_needs(comparison, providers, package, "%MAKEDEPENDS%\n", reach);
		add_needs(comparison, providers, package, "%CHECKDEPENDS%\n", reach);
	}

	g_autofree unsigned *counts = reach_count(reach);
	for (guint i = 0; i < comparison->pkgbases->len; i++) {
		Pkgbase *pkgbase = comparison->pkgbases->pdata[i];

		pkgbase->blocks = pkgbase->state == LAG_CURRENT ? 0 : counts[i];
	}
}

static int group_of(const Pkgbase *pkgbase)
{
	return lag_is_due(pkgbase->state) ? 0 : pkgbase->state == LAG_CURRENT ? 2 : 1;
}

/* The members of a cycle all block the same, and a distribution's core is one large cycle. */
static int compare_urgency(const void *left_item, const void *right_item)
{
	const Pkgbase *left = *(Pkgbase *const *)left_item, *right = *(Pkgbase *const *)right_item;

	if (group_of(left) != group_of(right))
		return group_of(left) - group_of(right);
	if (left->blocks != right->blocks)
		return left->blocks > right->blocks ? -1 : 1;
	if (left->blocks && left->mentions != right->mentions)
		return left->mentions > right->mentions ? -1 : 1;
	return strcmp(left->name, right->name);
}

static json_t *describe(const Pkgbase *pkgbase)
{
	json_t *entry = json_object();

	lag_entry_pkgbase_set(entry, pkgbase->name);
	lag_entry_state_set(entry, pkgbase->state);
	lag_entry_version_set(entry, pkgbase->version);
	lag_entry_upstream_set(entry, pkgbase->upstream);
	lag_entry_blocks_set(entry, pkgbase->blocks);
	return entry;
}

json_t *compare_sides(const Sides *sides)
{
	g_autoptr(GPtrArray) pkgbases = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) released = g_ptr_array_new();
	g_autoptr(GHashTable) makers = g_hash_table_new(g_str_hash, g_str_equal);
	Comparison comparison = { pkgbases, by_name, released, makers };
	json_t *entries = json_array();

	for (guint i = 0; i < sides->upstream->len; i++)
		add_upstream(&comparison, sides->upstream->pdata[i]);
	for (guint i = 0; i < sides->port->len; i++)
		add_port(&comparison, sides->port->pdata[i]);
	for (guint i = 0; i < pkgbases->len; i++)
		((Pkgbase *)pkgbases->pdata[i])->state = judge(sides, pkgbases->pdata[i]);
	count_blocked(&comparison);
	g_ptr_array_sort(pkgbases, compare_urgency);
	for (guint i = 0; i < pkgbases->len; i++)
		json_array_append_new(entries, describe(pkgbases->pdata[i]));
	return entries;
}
