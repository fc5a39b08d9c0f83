/* What stage 0 could serve, for plans. It reads Debian's lists alone. */
#include <string.h>

#include "recipe/dependency.h"
#include "root/stage0/steps.h"
#include "root/stage0/versions.h"

typedef struct {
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

/* No package is at hand to show a soname's version, so the one that is asked for may be taken on trust. */
static void offer_version(json_t *offer, const char *dependency, const GPtrArray *meaning)
{
	g_autofree char *wish = stage0_wish(dependency);
	g_autofree char *with_epoch = g_strconcat(wish, document_text(offer, "version"), NULL);

	if (g_str_has_suffix(wish, ":"))
		add_word(offer, "provides", with_epoch);
	else if (g_str_has_suffix(wish, "=") && g_str_has_prefix(dependency, wish) &&
		 !stage0_soname_is_ruled_out(dependency, meaning))
		add_word(offer, "provides", dependency);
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
	offer_version(offer, dependency, meaning);
	g_ptr_array_extend(offering->queue, meaning, NULL, NULL);
}

static void offer_package(const Offering *offering, const DebianPackage *debian)
{
	json_t *offer = add_offer(offering->offers, debian->name, debian->version);
	GStrv rivals = rivals_of(offering, debian);

	for (char **rival = rivals; *rival; rival++)
		add_word(offer, "provides", *rival);
	for (char **name = debian->needs; *name; name++) {
		const DebianPackage *need = debian_index_find(offering->names.index, *name, NULL);
		if (!need)
			need = debian_index_sole_provider(offering->names.index, *name);
		if (!need || g_strv_contains(offering->omitted, need->name))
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
	const Offering offering = { stage0_source_names(source), (const char *const *)omitted, offers, queue,
				    rivals };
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
