/* apt chooses among alternatives and providers. Each package then depends, by plain names, on the chosen
 * ones that meet its needs, so libalpm has no choice left and arrives at the same set. */
#include "root/stage0/steps.h"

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

static bool is_pacman_name(const char *name)
{
	return *name && !strchr("-.", *name) &&
	       !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "@._+-")];
}

/* The Debian packages of these names. NULL if one is lacking, which `lacking` then names. */
static GPtrArray *find_packages(DebianIndex *index, const char *const *names, const char **lacking)
{
	g_autoptr(GPtrArray) packages = g_ptr_array_new();

	for (; *names; names++) {
		if (g_str_equal(*names, STAGE0_FILESYSTEM))
			continue;
		const DebianPackage *package = debian_index_find(index, *names, NULL);
		if (!package)
			package = debian_index_sole_provider(index, *names);
		if (!package) {
			*lacking = *names;
			return NULL;
		}
		g_ptr_array_add(packages, (void *)package);
	}
	return g_steal_pointer(&packages);
}

/* The Debian packages that a name stands for, or NULL. */
static GPtrArray *look_up(const Stage0Source *source, const char *name)
{
	if (!is_pacman_name(name))
		return NULL;
	g_auto(GStrv) translated = stage0_rules_translate(source->rules, name);
	const char *const own[] = { name, NULL };
	const char *lacking = NULL;
	const char *itself = NULL;
	GPtrArray *packages =
		translated ? find_packages(source->index, (const char *const *)translated, &lacking) : NULL;

	if (!packages)
		packages = find_packages(source->index, own, &itself);
	if (!packages && lacking)
		reporter_warn(source->reporter, "%s stands for %s, which Debian lacks for %s", name, lacking,
			      source->profile->arch);
	return packages;
}

static void add_dependency(Stage0Package *package, const char *name)
{
	if (!g_str_equal(name, package->name) &&
	    !g_ptr_array_find_with_equal_func(package->depends, name, g_str_equal, NULL))
		g_ptr_array_add(package->depends, g_strdup(name));
}

static Stage0Package *add_package(Choice *choice, const char *name, const char *version,
				  const DebianPackage *debian)
{
	Stage0Package *package = g_new0(Stage0Package, 1);

	package->name = g_strdup(name);
	package->version = debian_version_for_pacman(version);
	package->arch = !debian || debian->is_portable ? "any" : choice->source->profile->arch;
	package->debian = debian;
	package->fixups = debian || g_str_equal(name, STAGE0_FILESYSTEM)
				  ? stage0_rules_fixups(choice->source->rules, name)
				  : g_ptr_array_new();
	package->depends = g_ptr_array_new_with_free_func(g_free);
	package->provides = g_ptr_array_new_with_free_func(g_free);
	add_dependency(package, STAGE0_FILESYSTEM);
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

/* The name under which a porter's own package would hold the same headers, if there may be one. */
static const char *headers_name(const Stage0Rules *rules, const char *name)
{
	const char *rival = g_str_has_suffix(name, "-dev") ? stage0_rules_arch_name(rules, name) : NULL;

	return rival && is_pacman_name(rival) ? rival : NULL;
}

static const char *rival_name(const Choice *choice, const char *name)
{
	const char *rival = headers_name(choice->source->rules, name);

	return rival && !g_hash_table_contains(choice->by_name, rival) ? rival : NULL;
}

/* zlib1g-dev provides zlib, and is depended on by that name. A zlib that the porter has built then takes
 * its place, where the two would otherwise clash over zlib.h. */
static void yield_to_rivals(const Choice *choice, Stage0Package *package)
{
	const char *own = rival_name(choice, package->name);

	if (own)
		g_ptr_array_add(package->provides, g_strdup(own));
	for (unsigned i = 0; i < package->depends->len; i++) {
		const char *rival = rival_name(choice, package->depends->pdata[i]);
		if (rival) {
			g_free(package->depends->pdata[i]);
			package->depends->pdata[i] = g_strdup(rival);
		}
	}
}

static int compare_packages(const void *a, const void *b)
{
	return strcmp((*(Stage0Package *const *)a)->name, (*(Stage0Package *const *)b)->name);
}

static GHashTable *table_of_arrays(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
}

GPtrArray *stage0_choose(const Stage0Source *source, const char *const *names, GError **error)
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

	for (const char *const *name = names; *name; name++)
		g_ptr_array_add(g_strv_contains((const char *const *)base, *name) ? first : second,
				(void *)*name);
	add_package(&choice, STAGE0_FILESYSTEM, "1", NULL);
	if (!add_round(&choice, first, error) || !add_round(&choice, second, error))
		return NULL;
	for (const char *const *name = names; *name; name++)
		add_name(&choice, *name);
	for (unsigned i = 0; i < choice.packages->len; i++)
		yield_to_rivals(&choice, choice.packages->pdata[i]);
	g_ptr_array_sort(choice.packages, compare_packages);
	return g_steal_pointer(&choice.packages);
}

/* `offers` holds them by name. */
static json_t *add_offer(json_t *offers, const char *name, const char *debian_version)
{
	g_autofree char *version = debian_version_for_pacman(debian_version);
	json_t *offer = document_object(offers, name);

	if (!json_object_size(offer))
		json_object_update_new(offer, json_pack("{ss ss}", "name", name, "version", version));
	return offer;
}

static void offer_name(const Stage0Source *source, const char *name, json_t *offers, GPtrArray *queue)
{
	g_autoptr(GPtrArray) meaning = look_up(source, name);

	if (!meaning)
		return;
	DebianPackage **members = (DebianPackage **)meaning->pdata;
	json_t *offer = add_offer(offers, name, meaning->len ? members[0]->version : "1");
	for (unsigned i = 0; i < meaning->len; i++)
		if (!g_str_equal(members[i]->name, name))
			json_array_append_new(document_array(offer, "depends"),
					      json_string(members[i]->name));
	g_ptr_array_extend(queue, meaning, NULL, NULL);
}

static void offer_package(const Stage0Source *source, const DebianPackage *debian, const char *const *omitted,
			  json_t *offers, GPtrArray *queue)
{
	json_t *offer = add_offer(offers, debian->name, debian->version);
	const char *own = headers_name(source->rules, debian->name);

	if (own)
		json_array_append_new(document_array(offer, "provides"), json_string(own));
	for (char **name = debian->needs; *name; name++) {
		const DebianPackage *need = debian_index_find(source->index, *name, NULL);
		/* Each search reads the whole index, so it is kept for headers, which have rivals. */
		if (!need && g_str_has_suffix(*name, "-dev"))
			need = debian_index_sole_provider(source->index, *name);
		if (!need || g_strv_contains(omitted, need->name))
			continue;
		json_array_append_new(document_array(offer, "depends"),
				      json_string(headers_name(source->rules, need->name) ?: need->name));
		g_ptr_array_add(queue, (void *)need);
	}
}

json_t *stage0_list_offers(const Stage0Source *source, const char *const *names)
{
	g_auto(GStrv) omitted = profile_get_list(source->profile, "stage0", "Omit");
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(json_t) offers = json_object();
	json_t *list = json_array(), *offer;
	const char *name;

	for (; *names; names++)
		offer_name(source, *names, offers, queue);
	for (unsigned i = 0; i < queue->len; i++)
		if (g_hash_table_add(seen, queue->pdata[i]))
			offer_package(source, queue->pdata[i], (const char *const *)omitted, offers, queue);
	json_object_foreach(offers, name, offer)
		json_array_append(list, offer);
	return list;
}
