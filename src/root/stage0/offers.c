/* What stage 0 could serve, for plans. Debian's lists tell all but the versions of sonames. */
#include <string.h>

#include "recipe/dependency.h"
#include "root/stage0/steps.h"
#include "root/stage0/versions.h"

typedef struct {
	const Stage0Source *source;
	Stage0Names names;
	const char *const *omitted;
	json_t *offers;	    /* by name */
	GPtrArray *queue;   /* the DebianPackages that were reached */
	GHashTable *rivals; /* of those, each a GStrv */
} Offering;

static json_t *add_offer(json_t *offers, const char *name, const char *debian_version)
{
	g_autofree char *version = debian_version_for_pacman(debian_version);
	json_t *offer = document_object(offers, name);

	if (!json_object_size(offer))
		json_object_update_new(offer, json_pack("{ss ss}", "name", name, "version", version));
	return offer;
}

static GStrv rivals_of(const Offering *offering, const DebianPackage *package)
{
	if (!g_hash_table_contains(offering->rivals, package))
		g_hash_table_insert(offering->rivals, (void *)package,
				    stage0_names_rivals(offering->names, package));
	return g_hash_table_lookup(offering->rivals, package);
}

static void add_word(json_t *offer, const char *key, const char *word)
{
	json_array_append_new(document_array(offer, key), json_string(word));
}

/* The porter's package of a rival name takes the place of Debian's, so a plan must reach it. */
static void add_need(const Offering *offering, json_t *offer, const DebianPackage *need)
{
	GStrv rivals = rivals_of(offering, need);

	if (!*rivals || !g_str_has_suffix(need->name, "-dev"))
		add_word(offer, "depends", need->name);
	for (char **rival = rivals; *rival; rival++)
		if (!g_str_equal(*rival, document_text(offer, "name")))
			add_word(offer, "depends", *rival);
}

/* NULL for a need that is omitted, or that only apt could choose a package for. */
static const DebianPackage *find_need(const Offering *offering, const char *name)
{
	DebianIndex *index = offering->names.index;
	const DebianPackage *need =
		debian_index_find(index, name, NULL) ?: debian_index_sole_provider(index, name);

	return need && !g_strv_contains(offering->omitted, need->name) ? need : NULL;
}

/* The run-time libraries that these packages lead to, the nearest first: those of their source, or the
 * others. */
static GPtrArray *list_libraries(const Offering *offering, const GPtrArray *meaning, bool of_their_source)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	GPtrArray *libraries = g_ptr_array_new_with_free_func((GDestroyNotify)stage0_package_free);

	g_ptr_array_extend(queue, (GPtrArray *)meaning, NULL, NULL);
	for (unsigned i = 0; i < queue->len; i++) {
		const DebianPackage *package = queue->pdata[i], *first = queue->pdata[0];
		if (package->is_library && g_str_equal(package->source, first->source) == of_their_source)
			g_ptr_array_add(libraries, stage0_package_new(offering->source, package->name,
								      package->version, package));
		for (char **name = package->needs; *name; name++) {
			const DebianPackage *need = find_need(offering, *name);
			if (need && !g_ptr_array_find(queue, need, NULL))
				g_ptr_array_add(queue, (void *)need);
		}
	}
	return libraries;
}

/* Only the library's own package shows its versions. False if that cannot be had. */
static bool find_soname_versions(const Offering *offering, const char *library, const GPtrArray *meaning,
				 GPtrArray *versions)
{
	int bits = offering->source->profile->machine->is_64_bit ? 64 : 32;

	for (int round = 0; round < 2 && !versions->len; round++) {
		g_autoptr(GPtrArray) holders = list_libraries(offering, meaning, round == 0);
		g_autoptr(GError) fault = NULL;
		if (!stage0_make(offering->source, holders, &fault))
			return false;
		for (unsigned i = 0; i < holders->len && !versions->len; i++)
			stage0_read_soname_versions(holders->pdata[i], library, bits, versions);
	}
	return true;
}
static void offer_version(const Offering *offering, json_t *offer, const char *dependency,
			  const GPtrArray *meaning)
{
	g_autofree char *wish = stage0_wish(dependency);
	g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func(g_free);
	const char *name = document_text(offer, "name");

	if (g_str_has_suffix(wish, ":")) {
		g_ptr_array_add(versions, g_strconcat(wish, document_text(offer, "version"), NULL));
	} else if (g_str_has_suffix(wish, "=") && !find_soname_versions(offering, name, meaning, versions)) {
		/* The build needs the same package, and will say why it cannot be had. */
		const char *relation = dependency + strlen(name);
		g_ptr_array_add(versions, g_strconcat(wish, relation + strspn(relation, "<=>"), NULL));
	}
	for (unsigned i = 0; i < versions->len; i++)
		add_word(offer, "provides", versions->pdata[i]);
}

static void offer_name(const Offering *offering, const char *dependency)
{
	g_autofree char *name = dependency_name(dependency);
	g_autoptr(GPtrArray) meaning = stage0_names_look_up(offering->names, name);

	if (!meaning)
		return;
	DebianPackage **members = (DebianPackage **)meaning->pdata;
	json_t *offer = add_offer(offering->offers, name, meaning->len ? members[0]->version : "1");
	for (unsigned i = 0; i < meaning->len; i++)
		if (!g_str_equal(members[i]->name, name)) {
			add_word(offer, "depends", members[i]->name);
			add_need(offering, offer, members[i]);
		}
	offer_version(offering, offer, dependency, meaning);
	g_ptr_array_extend(offering->queue, meaning, NULL, NULL);
}

static void offer_package(const Offering *offering, const DebianPackage *debian)
{
	json_t *offer = add_offer(offering->offers, debian->name, debian->version);
	GStrv rivals = rivals_of(offering, debian);

	for (char **rival = rivals; *rival; rival++)
		add_word(offer, "provides", *rival);
	for (char **name = debian->needs; *name; name++) {
		const DebianPackage *need = find_need(offering, *name);
		if (!need)
			continue;
		add_need(offering, offer, need);
		g_ptr_array_add(offering->queue, (void *)need);
	}
}

json_t *stage0_list_offers(const Stage0Source *source, const char *const *dependencies)
{
	g_auto(GStrv) omitted = profile_get_list(source->profile, "stage0", "Omit");
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(json_t) offers = json_object();
	g_autoptr(GHashTable) rivals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev);
	const Offering offering = {
		source, stage0_source_names(source), (const char *const *)omitted, offers, queue, rivals
	};
	json_t *list = json_array(), *offer;
	const char *name;

	for (; *dependencies; dependencies++)
		offer_name(&offering, *dependencies);
	for (unsigned i = 0; i < queue->len; i++)
		if (g_hash_table_add(seen, queue->pdata[i]))
			offer_package(&offering, queue->pdata[i]);
	json_object_foreach(offers, name, offer)
		json_array_append(list, offer);
	return list;
}
