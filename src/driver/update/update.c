#include "driver/update/update.h"

#include "base/files.h"
#include "base/lock.h"
#include "base/secrets.h"
#include "driver/update/checkout.h"
#include "driver/update/compare.h"
#include "model/record.h"
#include "port/lists.h"
#include "port/upkeep.h"
#include "repo/database.h"
#include "root/alpm/alpm.h"

enum {
	FETCHERS = 4
};

typedef struct {
	const UpdateSettings *settings;
	Reporter *reporter;
	const char *base, *folder;
	int done, total;
} Fetching;

static bool read_repositories(GPtrArray *all, const Profile *profile, Reporter *reporter, GError **error)
{
	const RootSource source = { .profile = profile, .reporter = reporter };
	g_autoptr(Repositories) repositories = repositories_open(&source, false, error);

	document_each(repository, repositories ? repositories->list : NULL) {
		g_autofree char *path = repositories_database(repositories, repository_name(repository));
		GPtrArray *packages = repo_db_read(path, error);

		if (!packages)
			return false;
		g_ptr_array_add(all, packages);
	}
	return repositories;
}

static json_t *compare(const UpdateSettings *settings, Reporter *reporter, GError **error)
{
	g_autoptr(GHashTable) blacklist = port_blacklist_load(settings->ports, error);
	g_autoptr(GPtrArray) upstream = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) port = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(LocalRepo) repo = NULL;

	if (!blacklist || !read_repositories(upstream, settings->upstream, reporter, error) ||
	    !read_repositories(port, settings->profile, reporter, error))
		return NULL;
	if (settings->local_repo &&
	    !(repo = local_repo_open(settings->local_repo, settings->profile->arch, error)))
		return NULL;
	if (repo) {
		GPtrArray *borrowed = g_ptr_array_new();

		g_ptr_array_extend(borrowed, (GPtrArray *)package_set_list(local_repo_packages(repo)), NULL,
				   NULL);
		g_ptr_array_add(port, borrowed);
	}
	return compare_sides(&(Sides){ upstream, port, blacklist, settings->ports });
}

static json_t *describe(const UpdateSettings *settings, json_t *entries)
{
	g_autofree char *now = record_now();
	json_t *document = json_object();
	int64_t counts[LAG_BLACKLISTED + 1] = { 0 };

	lag_format_set(document, UPDATE_FORMAT);
	lag_updated_set(document, now);
	lag_arch_set(document, settings->profile->arch);
	lag_profile_set(document, settings->profile->name);
	lag_upstream_set(document, settings->upstream->name);
	document_each(entry, entries)
		counts[lag_entry_state(entry)]++;
	for (size_t state = 0; state < G_N_ELEMENTS(counts); state++)
		document_set_integer(lag_counts_open(document), LAG_STATES[state], counts[state]);
	lag_packages_set(document, json_incref(entries));
	return document;
}

static bool has_entry(const json_t *entries, const char *pkgbase)
{
	document_each(entry, entries)
		if (g_str_equal(lag_entry_pkgbase(entry), pkgbase))
			return true;
	return false;
}

static json_t *choose(json_t *entries, const char *const *pkgbases, GError **error)
{
	g_autoptr(json_t) chosen = json_array();

	document_each(entry, entries)
		if (!*pkgbases || g_strv_contains(pkgbases, lag_entry_pkgbase(entry)))
			json_array_append(chosen, entry);
	for (; *pkgbases; pkgbases++)
		if (!has_entry(chosen, *pkgbases)) {
			error_set(error, ERROR_INPUT,
				  "neither upstream nor the port has the pkgbase '%s'\nName a recipe, not "
				  "one of its split packages.",
				  *pkgbases);
			return NULL;
		}
	return g_steal_pointer(&chosen);
}

static void fetch_one(void *entry, void *data)
{
	Fetching *fetching = data;
	const UpdateSettings *settings = fetching->settings;
	const char *pkgbase = lag_entry_pkgbase(entry);
	g_autofree char *url = checkout_url(fetching->base, pkgbase);
	g_autofree char *recipe = g_build_filename(settings->fetch, pkgbase, NULL);
	g_autoptr(GError) why = NULL;

	lag_entry_fetch_status_set(
		entry, checkout_update(fetching->folder, pkgbase, url, lag_entry_upstream(entry), &why));
	if (!why && settings->ports && port_has_patch(settings->profile, settings->ports, pkgbase))
		lag_entry_patch_set(entry,
				    port_judge(settings->profile, settings->ports, pkgbase, recipe, &why));
	if (why) {
		g_autofree char *message = secrets_hide(NULL, why->message);
		lag_entry_fetch_message_set(entry, message);
	}
	reporter_progress(fetching->reporter, "fetching recipes", g_atomic_int_add(&fetching->done, 1) + 1,
			  fetching->total);
}

static const char *find_base(const UpdateSettings *settings)
{
	return profile_get(settings->upstream, "update", "Recipes")
		       ?: profile_get(settings->profile, "update", "Recipes");
}

/* One that is named may be needed for a rebuild. A checkout whose new version was built elsewhere must follow
 * too, or its old one would be built again. */
static bool is_wanted(const UpdateSettings *settings, const json_t *entry)
{
	g_autofree char *checkout = g_build_filename(settings->fetch, lag_entry_pkgbase(entry), ".git", NULL);
	LagState state = lag_entry_state(entry);

	return lag_entry_upstream(entry) &&
	       (lag_is_due(state) || *settings->pkgbases || (state == LAG_CURRENT && file_exists(checkout)));
}

static bool fetch(const UpdateSettings *settings, json_t *entries, Reporter *reporter, GError **error)
{
	g_autofree char *folder = g_canonicalize_filename(settings->fetch, NULL);
	g_autofree char *incoming = g_build_filename(folder, CHECKOUT_INCOMING, NULL);
	g_autofree char *lock_path = g_build_filename(folder, ".pkgferry-update.lock", NULL);
	g_auto(Fd) lock = folder_make(folder, error)
				  ? lock_take(lock_path, LOCK_EXCLUSIVE, folder, reporter, error)
				  : -1;
	g_autoptr(json_t) wanted = json_array();

	if (lock < 0)
		return false;
	document_each(entry, entries)
		if (is_wanted(settings, entry))
			json_array_append(wanted, entry);

	Fetching fetching = { settings, reporter, find_base(settings), folder,
			      .total = (int)json_array_size(wanted) };
	if (fetching.total)
		reporter_step(reporter, "Fetching %d recipe%s...", fetching.total,
			      fetching.total == 1 ? "" : "s");

	GThreadPool *pool = g_thread_pool_new(fetch_one, &fetching, FETCHERS, true, NULL);
	document_each(entry, wanted)
		g_thread_pool_push(pool, entry, NULL);
	g_thread_pool_free(pool, false, true);
	reporter_progress(reporter, NULL, 0, 0);
	return folder_remove(incoming, error);
}

static bool check_settings(const UpdateSettings *settings, GError **error)
{
	const char *name = settings->upstream->name;
	g_autofree char *git = settings->fetch ? g_find_program_in_path("git") : NULL;

	if (!json_array_size(profile_repositories(settings->upstream->document)))
		return error_set(error, ERROR_INPUT,
				 "the profile %s has no pacman repositories to follow\nGive --upstream one "
				 "that has, such as arch-x86_64.",
				 name);
	if (!settings->fetch)
		return true;
	if (!find_base(settings))
		return error_set(error, ERROR_INPUT,
				 "the profile %s does not say where its recipes are\nSet Recipes = URL in "
				 "the group [update] of its profile.conf.",
				 name);
	if (settings->ports && folder_is_same(settings->ports, settings->fetch))
		return error_set(
			error, ERROR_INPUT,
			"recipes cannot be fetched into the folder of ports\nGive --fetch another folder.");
	return git || error_set(error, ERROR_HOST, "--fetch needs git\nInstall it on this machine.");
}

static bool save(const UpdateSettings *settings, json_t *entries, GError **error)
{
	g_autofree char *path = g_build_filename(settings->local_repo, UPDATE_FILE, NULL);
	g_autoptr(json_t) document = describe(settings, entries);

	return folder_make(settings->local_repo, error) && document_save(document, path, error);
}

json_t *update_run(const UpdateSettings *settings, Reporter *reporter, GError **error)
{
	g_autoptr(json_t) entries =
		check_settings(settings, error) ? compare(settings, reporter, error) : NULL;
	g_autoptr(json_t) chosen = entries ? choose(entries, settings->pkgbases, error) : NULL;

	if (!chosen || (settings->fetch && !fetch(settings, chosen, reporter, error)) ||
	    (settings->local_repo && !save(settings, entries, error)))
		return NULL;
	return describe(settings, chosen);
}
