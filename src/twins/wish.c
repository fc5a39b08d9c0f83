#include "twins/wish.h"

#include "base/settings.h"
#include "repo/database.h"
#include "root/alpm/alpm.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"
#include "store/store.h"
#include "twins/made.h"

/* Mirrors differ, but a distribution is whoever holds its keys. */
static bool share_keyring(const Profile *one, const Profile *other, const char *group)
{
	g_auto(GStrv) ours = profile_get_list(one, group, "Keyring");
	g_auto(GStrv) theirs = profile_get_list(other, group, "Keyring");

	for (char **name = theirs; *name; name++)
		if (g_strv_contains((const char *const *)ours, *name))
			return true;
	return !*ours && !*theirs;
}

static bool is_signed(const Profile *profile, const json_t *package)
{
	int level = handle_siglevel(repository_siglevel(packages_repository(profile, package)));

	return (level & (ALPM_SIG_PACKAGE | ALPM_SIG_PACKAGE_OPTIONAL)) == ALPM_SIG_PACKAGE;
}

bool twins_share_origin(const Twins *twins, const json_t *package)
{
	const char *origin = package_from_json(package).origin;

	if (!twins_table_has_origin(twins->table, origin))
		return false;
	if (g_str_equal(origin, STAGE0_REPOSITORY))
		return profile_is_stage0(twins->profile) &&
		       share_keyring(twins->build.profile, twins->profile, "stage0");
	return is_signed(twins->build.profile, package) && is_signed(twins->profile, package) &&
	       share_keyring(twins->build.profile, twins->profile, "profile");
}

void wish_refuse(Wish *wish, const char *format, ...)
{
	va_list arguments;

	if (wish->refusal)
		return;
	va_start(arguments, format);
	wish->refusal = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

static json_t *package_named(const char *name, const json_t *original)
{
	Package package = package_from_json(original);

	return json_pack("{ss ss ss ss}", "name", name, "version", package.version, "arch", package.arch,
			 "for", package.name);
}

/* The driver finds the recipe of a porter's package by this. */
static void set_pkgbase(json_t *order, Package package)
{
	g_autofree char *path = store_path(package.sha256);
	g_autoptr(RepoEntry) entry = repo_entry_read(path, package.file, package.sha256, false, NULL);

	order_pkgbase_set(order, entry ? entry->package->base : package.name);
}

static json_t *order_new(const Twins *twins, const char *recipe, json_t *subject)
{
	Package package = package_from_json(subject);
	bool is_own = !twins_share_origin(twins, subject);
	g_autofree char *source = g_strjoin(" ", twins->build.profile->arch, package.version, NULL);
	g_autofree char *key = made_key_for(twins->profile, recipe, is_own ? package.sha256 : source);
	json_t *order = json_object();

	made_key_set(order, key);
	order_subject_set(order, json_incref(subject));
	order_recipe_set(order, recipe);
	if (is_own)
		set_pkgbase(order, package);
	return order;
}

static json_t *order_recipe_for(const Twins *twins, const TwinEntry *entry, const Root *root)
{
	json_t *sample = entry->sample ? root_package(root, entry->sample) : NULL;
	json_t *subject = sample ?: root_package(root, entry->packages[0]);
	json_t *order = order_new(twins, entry->recipe, subject);
	const char *version = package_from_json(subject).version;
	g_autoptr(GRegex) port_suffix = g_regex_new("-[0-9]+\\K\\.[0-9]+$", 0, 0, NULL);
	g_autofree char *triplet = twins_table_triplet(twins->table);
	g_autofree char *release = g_regex_replace_literal(port_suffix, version, -1, 0, "", 0, NULL);

	if (entry->sample)
		order_sample_set(order, json_incref(sample) ?: json_pack("{ss}", "name", entry->sample));
	order_release_set(order, release ?: version);
	order_triplet_set(order, triplet);
	return order;
}

static bool may_find_cross_tools(void)
{
	g_auto(GStrv) disabled = settings_split(g_getenv("PKGFERRY_DISABLE"));

	return !g_strv_contains((const char *const *)disabled, "cross");
}

static void add_tools(Wish *wish, const Twins *twins, const Root *root)
{
	const TwinEntry *entry = wish->candidate->entry;
	bool needs_recipe = wish->candidate->unfit || entry->is_for_made || !may_find_cross_tools();

	for (int i = 0; entry->packages[i]; i++) {
		json_t *package = root_package(root, entry->packages[i]);
		if (twins_share_origin(twins, package))
			json_array_append_new(wish->tools, package_named(entry->twin_packages[i], package));
		else if (entry->recipe)
			needs_recipe = true;
		else
			json_array_append_new(wish->own, order_new(twins, NULL, package));
	}
	if (entry->recipe)
		wish->recipe = order_recipe_for(twins, entry, root);
	if (entry->recipe && needs_recipe)
		g_clear_pointer(&wish->tools, json_decref);
}

static void add_libraries(Wish *wish, const Twins *twins, const Root *root)
{
	for (char **name = wish->candidate->makeup; *name; name++) {
		json_t *package = root_package(root, *name);
		if (**name == '/') {
			wish_refuse(wish, "%s is not a package's own file", *name);
			wish->is_hopeless = true;
		}
		if (!package || g_strv_contains((const char *const *)wish->candidate->entry->packages, *name))
			continue;
		if (twins_share_origin(twins, package))
			json_array_append_new(wish->libraries, package_named(*name, package));
		else
			json_array_append_new(wish->own, order_new(twins, NULL, package));
	}
}

static void wish_clear(void *data)
{
	Wish *wish = data;

	json_decref(wish->tools);
	json_decref(wish->libraries);
	json_decref(wish->own);
	json_decref(wish->recipe);
	g_free(wish->refusal);
}

static bool has_packages(const Root *root, const TwinEntry *entry)
{
	for (char **name = entry->packages; *name; name++)
		if (!root_package(root, *name))
			return false;
	return true;
}

GArray *wishes_list(const Twins *twins, const Root *root)
{
	GArray *wishes = g_array_new(FALSE, FALSE, sizeof(Wish));

	g_array_set_clear_func(wishes, wish_clear);
	for (guint i = 0; i < twins->candidates->len; i++) {
		const Candidate *candidate = &g_array_index(twins->candidates, Candidate, i);
		if (candidate->refusal || !has_packages(root, candidate->entry))
			continue;
		Wish wish = { candidate, json_array(), json_array(), json_array() };
		add_tools(&wish, twins, root);
		add_libraries(&wish, twins, root);
		g_array_append_val(wishes, wish);
	}
	return wishes;
}

json_t *wish_orders(const Wish *wish)
{
	json_t *orders = json_copy(wish->own);

	if (wish->uses_recipe)
		json_array_append(orders, wish->recipe);
	return orders;
}

static void add_if_made(json_t *entries, const json_t *order)
{
	g_autoptr(json_t) entry = made_load(made_key(order));

	made_job_set(entry, NULL);
	if (made_files(entry))
		json_array_append(entries, entry);
}

json_t *wish_made(const Wish *wish)
{
	g_autoptr(json_t) orders = wish_orders(wish);
	json_t *entries = json_array();

	document_each(order, orders)
		add_if_made(entries, order);
	return entries;
}

static bool is_own(const Wish *wish, const char *name)
{
	document_each(order, wish->own)
		if (g_str_equal(package_from_json(order_subject(order)).name, name))
			return true;
	return false;
}

GStrv wish_twin_packages(const Wish *wish)
{
	const TwinEntry *entry = wish->candidate->entry;
	GStrv names = g_new0(char *, g_strv_length(entry->packages) + 1);

	for (int i = 0; entry->packages[i]; i++)
		if (wish->uses_recipe)
			names[i] = g_strconcat(entry->recipe, MADE_SUFFIX, NULL);
		else
			names[i] = g_strdup(is_own(wish, entry->packages[i]) ? entry->packages[i]
									     : entry->twin_packages[i]);
	return names;
}

json_t *wish_describe(const Wish *wish)
{
	json_t *keys = json_array(), *made = json_array();

	document_each(order, wish->own) {
		json_array_append_new(keys, json_string(made_key(order)));
		add_if_made(made, order);
	}
	if (wish->recipe)
		add_if_made(made, wish->recipe);
	return json_pack("[O? O o o s s? s?]", wish->tools, wish->libraries, keys, made,
			 made_key(wish->recipe), wish->refusal, wish->candidate->unfit);
}
