/* Moves a working repository's packages into a public one. The switch of the public database decides. What
 * follows it can be done again, so the next publish completes one that was killed. */
#include <alpm.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "repo/check.h"
#include "repo/signing.h"
#include "repo/update.h"

typedef struct {
	Update *from, *to;
	Update *debug; /* NULL if there is no such repository, and no need of one */
	char *debug_folder, *debug_name;
	const char *key;
	json_t *moved;
} Move;

static void move_clear(Move *move)
{
	g_clear_pointer(&move->debug, update_free);
	g_clear_pointer(&move->to, update_free);
	g_clear_pointer(&move->from, update_free);
	g_free(move->debug_folder);
	g_free(move->debug_name);
	json_decref(move->moved);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Move, move_clear)

static char *resolve(const char *folder)
{
	g_autofree char *real = realpath(folder, NULL);

	return real ? g_strdup(real) : g_canonicalize_filename(folder, NULL);
}

/* Arch has extra-debug/os/riscv64 for extra/os/riscv64. */
static char *find_debug_folder(const char *folder, const char *name)
{
	g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
	g_autofree char *layout = g_strconcat("/", name, "/os/", NULL);
	const char *found = g_strrstr(absolute, layout);

	if (!found || strchr(found + strlen(layout), '/'))
		return g_strconcat(absolute, "-debug", NULL);
	return g_strdup_printf("%.*s/%s-debug/os/%s", (int)(found - absolute), absolute, name,
			       found + strlen(layout));
}

/* A recipe may itself have a package whose name ends so. */
static bool is_debug_package(const RepoPackage *package)
{
	if (!g_str_has_suffix(package->name, "-debug"))
		return false;

	g_auto(GStrv) description = repo_package_values(package, "%DESC%");
	if (*description && g_str_has_prefix(*description, "Detached debugging symbols"))
		return true;

	g_autofree char *path = repo_package_path(package);
	g_autoptr(RepoEntry) entry = repo_entry_read(path, package->filename, package->sha256, true, NULL);
	return entry && !g_regex_match_simple("\\n(?!usr/(lib|src)/debug/).*[^/\\n]\\n", entry->files->str,
					      G_REGEX_RAW, 0);
}

/* In the order of their paths, so that two publishes cannot wait for each other. */
static bool lock_both(Move *move, GError **error)
{
	g_autofree char *from = resolve(move->from->folder);
	g_autofree char *to = resolve(move->to->folder);
	bool from_first = strcmp(from, to) < 0;

	return update_lock(from_first ? move->from : move->to, error) &&
	       update_lock(from_first ? move->to : move->from, error);
}

static bool open_debug(Move *move, GError **error)
{
	if (move->debug)
		return true;
	if (folder_is_same(move->debug_folder, move->from->folder))
		return error_set(
			error, ERROR_INPUT,
			"%s is where debug packages are published\nGive the working repository another name.",
			move->debug_folder);

	bool is_new = !local_repo_exists(move->debug_folder);
	if (!(move->debug = update_new(move->debug_folder, move->key, error)))
		return false;
	move->debug->keeps_signatures = true;
	if (is_new)
		move->debug->database =
			g_strconcat(move->debug_folder, "/", move->debug_name, ".db.tar.gz", NULL);
	return update_lock(move->debug, error);
}

/* The working repository goes on counting what it has published as its own. */
static bool remember_public(const Move *move, GError **error)
{
	g_autoptr(json_t) departures = departures_load(move->from->folder, error);

	if (!departures)
		return false;

	json_t *folders = departures_public_open(departures);
	for (const char *const *folder = STRINGS(move->debug_folder, move->to->folder); *folder; folder++) {
		g_autofree char *path = resolve(*folder);

		for (size_t i = json_array_size(folders); i-- > 0;)
			if (g_strcmp0(json_string_value(json_array_get(folders, i)), path) == 0)
				json_array_remove(folders, i);
		json_array_insert_new(folders, 0, document_new_string(path));
	}
	return departures_save(move->from->folder, departures, error);
}

static bool stage_package(Move *move, const RepoPackage *package, GError **error)
{
	bool is_debug = is_debug_package(package);
	g_autofree char *path = repo_package_path(package);

	if (is_debug && !open_debug(move, error))
		return false;

	Update *target = is_debug ? move->debug : move->to;
	const RepoEntry *entry = update_stage(target, path, error);
	g_autofree char *place = g_build_filename(target->folder, package->filename, NULL);
	g_autofree char *present = digest_of_file(place, NULL);

	if (!entry)
		return false;
	if (!(g_str_equal(entry->package->sha256, package->sha256) &&
	      g_str_equal(entry->package->name, package->name) &&
	      g_str_equal(entry->package->version, package->version)))
		return error_set(error, ERROR_INPUT,
				 "%s is not the file that the database lists\nRemove it and build %s again.",
				 path, package->base);
	/* The next build has to know that this version is taken. */
	if (present && !g_str_equal(present, package->sha256))
		return remember_public(move, error) &&
		       error_set(error, ERROR_INPUT,
				 "%s is published with other content, and is never replaced\nRaise the "
				 "pkgrel, or build %s again with --rebuild, which gives the next one.",
				 place, package->base);
	g_hash_table_add(move->from->removed, package->name);

	json_t *item = json_object();
	repo_item_package_set(item, package->name);
	repo_item_version_set(item, package->version);
	repo_item_is_debug_set(item, is_debug);
	return json_array_append_new(move->moved, item) == 0;
}

/* What a new version of a pkgbase no longer makes goes too. */
static bool make_way(const Move *move, Update *target, GError **error)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) by_base = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < move->from->listed->len; i++) {
		RepoPackage *package = move->from->listed->pdata[i];

		g_hash_table_insert(by_name, package->name, package);
		g_hash_table_insert(by_base, package->base, package);
		g_hash_table_add(builds, g_strconcat(package->base, " ", package->version, NULL));
	}
	for (guint i = 0; i < target->listed->len; i++) {
		RepoPackage *listed = target->listed->pdata[i];
		const RepoPackage *rival = g_hash_table_lookup(by_name, listed->name);
		g_autofree char *build = g_strconcat(listed->base, " ", listed->version, NULL);

		if (!rival && !g_hash_table_contains(builds, build))
			rival = g_hash_table_lookup(by_base, listed->base);
		if (rival && alpm_pkg_vercmp(rival->version, listed->version) < 0)
			return error_set(error, ERROR_INPUT,
					 "%s has %s %s, and the older %s does not take its place\npacman "
					 "would not follow. Raise the recipe's version or its epoch.",
					 target->folder, listed->name, listed->version, rival->version);
		if (rival)
			g_hash_table_add(target->removed, listed->name);
	}
	return true;
}

/* Whether it has anything to write. */
static bool changes(const Update *update)
{
	return update && (g_hash_table_size(update->removed) || file_size(update->database) < 0 ||
			  (update->key && !signature_exists(update->database)));
}

static bool prepare_target(const Move *move, Update *target, GError **error)
{
	return !target ||
	       (make_way(move, target, error) && (!changes(target) || update_prepare(target, error)));
}

static bool prepare(Move *move, GError **error)
{
	for (guint i = 0; i < move->from->listed->len; i++)
		if (!stage_package(move, move->from->listed->pdata[i], error))
			return false;
	return (!local_repo_exists(move->debug_folder) || open_debug(move, error)) &&
	       prepare_target(move, move->to, error) && prepare_target(move, move->debug, error) &&
	       (!changes(move->from) || update_prepare(move->from, error));
}

static bool hand_over_notes(const Move *move, GError **error)
{
	g_autoptr(json_t) ours = repo_notes_load(move->from->folder, error);
	g_autoptr(json_t) theirs = ours ? repo_notes_load(move->to->folder, error) : NULL;

	if (!theirs)
		return false;
	for (guint i = 0; i < move->from->listed->len; i++) {
		const char *pkgbase = ((RepoPackage *)move->from->listed->pdata[i])->base;
		json_t *build = json_object_get(json_object_get(ours, "builds"), pkgbase);

		if (build)
			json_object_set(json_object_get(theirs, "builds"), pkgbase, build);
		else
			json_object_del(json_object_get(theirs, "builds"), pkgbase);
	}
	return repo_notes_save(move->to->folder, theirs, error);
}

static bool commit_target(Update *target, GError **error)
{
	return !target ||
	       (update_sign_rest(target, NULL, error) && (!changes(target) || update_commit(target, error)));
}

static bool empty_source(const Move *move, GError **error)
{
	if (!changes(move->from))
		return true;
	if (!hand_over_notes(move, error) || !update_commit(move->from, error))
		return false;
	for (guint i = 0; i < move->from->listed->len; i++) {
		g_autofree char *path = repo_package_path(move->from->listed->pdata[i]);
		g_autofree char *signature = signature_path(path);

		unlink(path);
		unlink(signature);
	}
	return true;
}

static bool open_both(Move *move, const char *from, const char *to, GError **error)
{
	g_autofree char *database = repo_db_require(from, error);

	if (!database)
		return false;
	if (folder_is_same(from, to))
		return error_set(error, ERROR_INPUT, "%s and %s are one folder\nPublish into another.", from,
				 to);
	if (!(move->from = update_new(from, NULL, error)) || !(move->to = update_new(to, move->key, error)) ||
	    !lock_both(move, error))
		return false;
	move->from->key = signature_exists(database) ? move->key : NULL;
	move->to->keeps_signatures = true;
	return true;
}

/* A set that breaks a rule is refused in the report too, which is all that a timer leaves behind. */
static bool prepare_or_refuse(Move *move, Check *check, GError **error)
{
	if (prepare(move, error) && remember_public(move, error))
		return true;
	check_problem(check, NULL, "refused", check->name, "%.*s.", error_summary_length((*error)->message),
		      (*error)->message);
	check_conclude(check, move->from->folder);
	return false;
}

json_t *repo_publish(const char *from, const char *to, Backdrop *backdrop, const char *key, GError **error)
{
	g_auto(Move) move = { .key = key, .moved = json_array() };

	if (!open_both(&move, from, to, error))
		return NULL;

	g_autofree char *name = repo_db_name(move.to->database);
	g_auto(Check) check = { listing_new(), .backdrop = backdrop, .name = name,
				.is_for_publishing = true };

	move.debug_folder = find_debug_folder(to, name);
	move.debug_name = g_strconcat(name, "-debug", NULL);
	if (!listing_add(check.listing, from, error) || !listing_add(check.listing, to, error) ||
	    !listing_add_public(check.listing, to, error) || !check_run(&check, error))
		return NULL;
	repo_report_is_published_set(check.report, false);
	repo_report_moved_open(check.report);
	if (!json_array_size(repo_report_problems(check.report))) {
		if (!prepare_or_refuse(&move, &check, error) || !commit_target(move.to, error) ||
		    !commit_target(move.debug, error) || !empty_source(&move, error))
			return NULL;
		repo_report_is_published_set(check.report, true);
		repo_report_moved_set(check.report, json_incref(move.moved));
	}
	check_conclude(&check, from);
	return json_incref(check.report);
}
