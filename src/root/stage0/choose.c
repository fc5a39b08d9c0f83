/* apt chooses among alternatives and providers. Each package then depends, by plain names, on the chosen
 * ones that meet its needs, so libalpm has no choice left and arrives at the same set. */
#include "root/stage0/steps.h"
#include "root/stage0/versions.h"

#include <string.h>

typedef struct {
	const Stage0Source *source;
	GStrv omitted;
	GHashTable *meanings;  /* each name that Debian can serve, to an array of DebianPackages */
	GHashTable *providers; /* a real or virtual name, to an array of the chosen packages' names */
	GHashTable *by_name;
	GPtrArray *packages;
	GPtrArray *wanted; /* DebianPackages */
} Choice;

static void choice_clear(Choice *choice)
{
	g_strfreev(choice->omitted);
	g_hash_table_unref(choice->meanings);
	g_hash_table_unref(choice->providers);
	g_hash_table_unref(choice->by_name);
	g_clear_pointer(&choice->packages, g_ptr_array_unref);
	g_ptr_array_unref(choice->wanted);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)

static void add_dependency(Stage0Package *package, const char *name)
{
	if (!g_str_equal(name, package->name) &&
	    !g_ptr_array_find_with_equal_func(package->depends, name, g_str_equal, NULL))
		g_ptr_array_add(package->depends, g_strdup(name));
}

Stage0Package *stage0_package_new(const Stage0Source *source, const char *name, const char *version,
				  const DebianPackage *debian)
{
	Stage0Package *package = g_new0(Stage0Package, 1);

	package->name = g_strdup(name);
	package->version = debian_version_for_pacman(version);
	package->arch = !debian || debian->is_portable ? "any" : source->profile->arch;
	package->debian = debian;
	package->fixups = stage0_rules_fixups(source->rules, name, debian != NULL);
	package->depends = g_ptr_array_new_with_free_func(g_free);
	package->provides = g_ptr_array_new_with_free_func(g_free);
	return package;
}

static Stage0Package *add_package(Choice *choice, const char *name, const char *version,
				  const DebianPackage *debian)
{
	Stage0Package *package = stage0_package_new(choice->source, name, version, debian);
	add_dependency(package, STAGE0_FILESYSTEM);
	if (!g_str_equal(name, STAGE0_FILESYSTEM))
		add_dependency(package, STAGE0_LOADER);
	g_ptr_array_add(choice->packages, package);
	g_hash_table_insert(choice->by_name, package->name, package);
	return package;
}

static void add_provider(Choice *choice, const char *name, const DebianPackage *package)
{
	if (!g_hash_table_contains(choice->providers, name))
		g_hash_table_insert(choice->providers, (void *)name, g_ptr_array_new());
	g_ptr_array_add(g_hash_table_lookup(choice->providers, name), package->name);
}

static void add_debian_package(Choice *choice, const DebianPackage *debian)
{
	add_package(choice, debian->name, debian->version, debian);
	add_provider(choice, debian->name, debian);
	for (char **name = debian->provides; *name; name++)
		add_provider(choice, *name, debian);
}

static void link_needs(const Choice *choice, Stage0Package *package)
{
	for (char **need = package->debian->needs; *need; need++) {
		const GPtrArray *providers = g_hash_table_lookup(choice->providers, *need);
		for (unsigned i = 0; providers && i < providers->len; i++)
			add_dependency(package, providers->pdata[i]);
	}
}

/* The omitted packages that nobody has asked for by name. */
static GPtrArray *assumed_packages(const Choice *choice)
{
	GPtrArray *assumed = g_ptr_array_new();

	for (char **name = choice->omitted; *name; name++) {
		const DebianPackage *package = debian_index_find(choice->source->index, *name, NULL);
		if (package && !g_ptr_array_find(choice->wanted, package, NULL))
			g_ptr_array_add(assumed, (void *)package);
	}
	return assumed;
}

static GPtrArray *look_up(const Stage0Source *source, const char *name)
{
	GPtrArray *meaning = stage0_names_look_up(stage0_source_names(source), name);
	void *namesake = source->is_complete ? (void *)debian_index_find(source->index, name, NULL) : NULL;

	if (meaning && namesake && g_ptr_array_find(meaning, namesake, NULL)) {
		g_ptr_array_set_size(meaning, 0);
		g_ptr_array_add(meaning, namesake);
	}
	return meaning;
}

/* Adds what these names need, and leaves the packages of earlier rounds as they are. */
static bool add_round(Choice *choice, const GPtrArray *names, GError **error)
{
	unsigned first_wanted = choice->wanted->len;
	unsigned first_package = choice->packages->len;

	for (unsigned i = 0; i < names->len; i++) {
		GPtrArray *meaning = look_up(choice->source, names->pdata[i]);
		if (meaning) {
			g_ptr_array_extend(choice->wanted, meaning, NULL, NULL);
			g_hash_table_insert(choice->meanings, names->pdata[i], meaning);
		}
	}
	if (choice->wanted->len == first_wanted)
		return true;
	g_autoptr(GPtrArray) assumed = assumed_packages(choice);
	GPtrArray *chosen =
		apt_resolve(choice->source->apt, choice->source->index, choice->wanted, assumed, error);
	if (!chosen)
		return false;
	g_ptr_array_unref(choice->wanted);
	choice->wanted = chosen;

	for (unsigned i = 0; i < chosen->len; i++) {
		const DebianPackage *debian = chosen->pdata[i];
		if (!g_hash_table_contains(choice->by_name, debian->name))
			add_debian_package(choice, debian);
	}
	for (unsigned i = first_package; i < choice->packages->len; i++)
		link_needs(choice, choice->packages->pdata[i]);
	return true;
}

/* A name is an empty package with the version of its first Debian package, unless one of Debian's is
 * called so. Either way it depends on all that it stands for. */
static void add_name(Choice *choice, const char *name)
{
	const GPtrArray *meaning = g_hash_table_lookup(choice->meanings, name);
	Stage0Package *package = g_hash_table_lookup(choice->by_name, name);

	if (!meaning)
		return;
	DebianPackage **members = (DebianPackage **)meaning->pdata;
	if (!package)
		package = add_package(choice, name, meaning->len ? members[0]->version : "1", NULL);
	for (unsigned i = 0; i < meaning->len; i++)
		add_dependency(package, members[i]->name);
}

static void add_versions(Choice *choice, const char *wish, const char *name)
{
	const Stage0Package *named = g_hash_table_lookup(choice->by_name, name);
	g_autofree char *own = g_strconcat(name, STAGE0_VERSIONS_SUFFIX, NULL);

	if (!named || g_str_equal(wish, name))
		return;
	Stage0Package *package =
		g_hash_table_lookup(choice->by_name, own) ?: add_package(choice, own, "1", NULL);
	add_dependency(package, name);
	if (g_str_has_suffix(wish, ":"))
		g_ptr_array_add(package->provides, g_strconcat(wish, named->version, NULL));
}

static int compare_packages(const void *a, const void *b)
{
	return strcmp((*(Stage0Package *const *)a)->name, (*(Stage0Package *const *)b)->name);
}

static GHashTable *table_of_arrays(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

GPtrArray *stage0_choose(const Stage0Source *source, const char *const *wishes, GError **error)
{
	g_auto(Choice) choice = {
		.source = source,
		.omitted = profile_get_list(source->profile, "stage0", "Omit"),
		.meanings = table_of_arrays(),
		.providers = table_of_arrays(),
		.by_name = g_hash_table_new(g_str_hash, g_str_equal),
		.packages = g_ptr_array_new_with_free_func((GDestroyNotify)stage0_package_free),
		.wanted = g_ptr_array_new(),
	};
	g_auto(GStrv) base = profile_get_list(source->profile, "profile", "Base");
	g_autoptr(GPtrArray) first = g_ptr_array_new();
	g_autoptr(GPtrArray) second = g_ptr_array_new();
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	for (const char *const *wish = wishes; *wish; wish++) {
		char *name = stage0_wish_name(*wish);
		g_ptr_array_add(names, name);
		g_ptr_array_add(g_strv_contains((const char *const *)base, name) ? first : second, name);
	}
	add_package(&choice, STAGE0_FILESYSTEM, "1", NULL);
	add_package(&choice, STAGE0_LOADER, "1", NULL);
	if (!add_round(&choice, first, error) || !add_round(&choice, second, error))
		return NULL;
	for (unsigned i = 0; wishes[i]; i++) {
		add_name(&choice, names->pdata[i]);
		add_versions(&choice, wishes[i], names->pdata[i]);
	}
	g_ptr_array_sort(choice.packages, compare_packages);
	return g_steal_pointer(&choice.packages);
}
