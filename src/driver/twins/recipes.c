#include "driver/twins/recipes.h"

#include <string.h>

#include "base/digest.h"
#include "base/files.h"
#include "driver/jobs/downloads.h"
#include "driver/jobs/jobs.h"
#include "driver/replay/past_build.h"
#include "driver/request/build_request.h"
#include "driver/update/checkout.h"
#include "model/options.h"
#include "model/record.h"
#include "recipe/dependency.h"
#include "repo/database.h"
#include "root/packages.h"
#include "store/store.h"
#include "store/tree.h"
#include "twins/made.h"
#include "twins/table.h"

#define SUBJECT_FILE "subject.sh"

enum {
	HOST_QUESTION_LIMIT = 3 /* for records that have left their output folder */
};

static json_t *ask_for_record(const Note *note)
{
	g_autoptr(Host) host = submitted_host(note->job, NULL, NULL);
	g_autoptr(Connection) connection = host ? connection_new(host, NULL) : NULL;

	if (connection)
		connection_set_patience(connection, 0);
	return connection ? jobs_record(connection, note->job, NULL) : NULL;
}

static bool has_made(const json_t *record, const char *sha256)
{
	files_each(artifact, record_artifacts(record))
		if (g_strcmp0(artifact.sha256, sha256) == 0)
			return true;
	return false;
}

/* The note vouches for the recipe in the record. */
static PastBuild *find_build(const Workshop *workshop, const json_t *order, GError **error)
{
	Package subject = package_from_json(order_subject(order));
	g_auto(GStrv) stems = note_stems();
	int questions = 0;

	for (guint i = g_strv_length(stems); i-- > 0;) {
		g_auto(Note) note = note_load(stems[i]);
		if (!note.job || !note.folders.output || g_strcmp0(note.name, order_pkgbase(order)) != 0)
			continue;
		g_autofree char *path =
			g_strdup_printf("%s/%s-%s.ferry.json", note.folders.output, note.name, stems[i]);
		g_autoptr(json_t) record = record_load(path, NULL);
		if (!record && questions++ < HOST_QUESTION_LIMIT)
			record = ask_for_record(&note);
		if (has_made(record, subject.sha256) && note_options(&note, record_request(record)))
			return past_build_new(g_steal_pointer(&record), path,
					      connection_reporter(workshop->connection), error);
	}
	error_set(error, ERROR_INPUT | CAUSE_NOT_OFFERED,
		  "this machine has no record of the build of %s %s\nBuild it with pkgferry, from here.",
		  subject.name, subject.version);
	return NULL;
}

static json_t *find_own_package(const json_t *record, const char *name)
{
	packages_each(package, record_installed(record))
		if (g_str_equal(package.name, name) && packages_is_users_own(package.document))
			return package.document;
	return NULL;
}

static json_t *order_for_own(const Workshop *workshop, json_t *subject)
{
	Package package = package_from_json(subject);
	g_autofree char *key = made_key_for(workshop->host, NULL, package.sha256);
	g_autofree char *path = digest_is_valid(package.sha256) ? store_path(package.sha256) : NULL;
	g_autoptr(RepoEntry) entry =
		path ? repo_entry_read(path, package.file, package.sha256, false, NULL) : NULL;
	json_t *order = json_object();

	made_key_set(order, key);
	order_subject_set(order, json_incref(subject));
	order_pkgbase_set(order, entry ? entry->package->base : package.name);
	json_array_append_new(order_tools_open(order), json_string(package.name));
	return order;
}

/* The host's repositories serve where they can, or a porter's whole base would be built again. */
static bool list_needs(const Workshop *workshop, const json_t *built, json_t *needs, GError **error)
{
	g_auto(GStrv) siblings = document_strings(record_pkgnames(built));
	g_auto(GStrv) dependencies = document_strings(record_depends(built));
	g_autoptr(json_t) own = json_object();
	g_autoptr(PackageSet) offered = package_set_new();

	for (char **dependency = dependencies; *dependency; dependency++) {
		g_autofree char *name = dependency_name(*dependency);
		if (!g_strv_contains((const char *const *)siblings, name))
			json_object_set(own, *dependency,
					find_own_package(built, name)
						?: find_own_package(workshop->record, name));
	}
	g_auto(GStrv) asked = document_sorted_keys(own);
	g_autoptr(json_t) question = document_new_strings((const char *const *)asked);
	g_autoptr(json_t) offers = *asked ? downloads_ask_offers(connection_host(workshop->connection),
								 workshop->host, question, own, error)
					  : json_array();
	packages_each(offer, offers)
		if (*offer.version)
			package_set_add(offered, repo_package_from_json(offer.document));
	for (char **dependency = asked; offers && *dependency; dependency++)
		if (!package_set_satisfier(offered, *dependency))
			json_array_append_new(needs,
					      order_for_own(workshop, json_object_get(own, *dependency)));
	return offers;
}

/* The same recipe, port, hooks, sources and options, in a root of the host's own packages. */
static json_t *request_like(const Workshop *workshop, PastBuild *past, const json_t *order)
{
	const json_t *original = record_request(past->record);
	json_t *request = request_new(ACTION_BUILD, record_name(past->record), NULL);
	g_autoptr(json_t) bearing = options_with(request_options(original), OPTION_BEARS);

	for (const char *const *name = STRINGS("recipe", "port", "hooks", "rules", "sources", "keys"); *name;
	     name++)
		json_object_set(request_inputs(request), *name, request_input(original, *name));
	request_port_settings_set(request, json_deep_copy(request_port_settings(original)));
	request_published_set(request, json_incref(request_published(original)));
	request_pinned_sources_set(request, json_deep_copy(record_sources(past->record)));
	request_source_date_set(request, request_source_date(original));
	request_options_set(request, options_without(bearing, OPTION_NOTED));
	json_object_update(request_options(request), (json_t *)note_options(&past->note, original));
	json_object_set(request_options(request), "skippgpcheck",
			json_object_get(request_options(original), "skippgpcheck"));

	g_autoptr(json_t) files = request_files(request);
	files_each(file, files)
		if (!past_build_find_here(past, file.document))
			past_build_fetch(past, &file);
	files_each(artifact, order_recipe(order) ? NULL : record_artifacts(past->record)) {
		g_autofree char *version = NULL;
		g_autofree char *name = package_file_parse(artifact.name, &version);
		g_autofree char *key = made_key_for(workshop->host, NULL, artifact.sha256);
		if (name && !g_str_has_suffix(name, "-debug"))
			document_set_string(request_making_keys_open(request), name, key);
	}
	return request;
}

static json_t *request_of_porter(const Workshop *workshop, const json_t *order, json_t *needs, GError **error)
{
	g_autoptr(PastBuild) past = find_build(workshop, order, error);

	/* A profile's recipe names its own dependencies. */
	if (!past || (!order_recipe(order) && !list_needs(workshop, past->record, needs, error)))
		return NULL;
	return request_like(workshop, past, order);
}

/* The files of the profile's recipe, and those that all its recipes share. */
static json_t *list_recipe_files(const Profile *profile, const char *recipe)
{
	g_autofree char *own = g_strconcat(recipe, "/", NULL);
	json_t *tree = json_array();

	files_each(file, profile_files(profile->document)) {
		if (!g_str_has_prefix(file.name, TWINS_RECIPES_FOLDER "/"))
			continue;
		file.name += strlen(TWINS_RECIPES_FOLDER "/");
		if (g_str_has_prefix(file.name, own))
			file.name += strlen(own);
		else if (strchr(file.name, '/'))
			continue;
		g_autoptr(json_t) entry = json_pack("[o]", file_entry_new(&file));
		tree_overlay(tree, entry);
	}
	return tree;
}

static bool check_out(const Workshop *workshop, const json_t *order, const char *folder, GError **error)
{
	const char *recipe = order_recipe(order);

	if (!workshop->recipes)
		return error_set(error, ERROR_INPUT,
				 "the profile %s has no " TWINS_RECIPES_FOLDER
				 "/%s/PKGBUILD\nAdd one, or set Recipes under [update].",
				 workshop->target->name, recipe);
	g_autofree char *url = checkout_url(workshop->recipes, recipe);
	reporter_note(connection_reporter(workshop->connection), "Fetching the recipe of %s %s...", recipe,
		      order_release(order));
	return checkout_update(folder, recipe, url, order_release(order), error) == FETCH_CLONED;
}

static json_t *request_of_distribution(const Workshop *workshop, const json_t *order, const json_t *files,
				       GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);
	g_autofree char *folder = scratch ? g_build_filename(scratch, order_recipe(order), NULL) : NULL;
	bool is_whole = tree_find(files, "PKGBUILD");

	if (!folder || !(is_whole ? folder_make(folder, error) && tree_write(files, folder, -1, -1, error)
				  : check_out(workshop, order, scratch, error)))
		return NULL;
	/* Until twin.sh ends it, the profile's PKGBUILD may be one that makepkg complains of. */
	g_autoptr(Connection) quiet =
		is_whole ? connection_new(connection_host(workshop->connection), NULL) : NULL;
	return build_request_new(&(BuildSettings){ workshop->target, is_whole ? NULL : workshop->ports },
				 folder, quiet ?: workshop->connection, error);
}

/* Adds the files, whose twin.sh is to end the PKGBUILD, and one that says what the twin is of. */
static bool extend(json_t *request, const Workshop *workshop, const json_t *order, const json_t *files,
		   GError **error)
{
	g_autofree char *name = g_strconcat(request_name(request), MADE_SUFFIX, NULL);
	const char *const variables[][2] = {
		{ "_twin_name", name },
		{ "_subject_name", request_name(request) },
		{ "_subject_version", package_from_json(order_subject(order)).version },
		{ "_subject_arch", workshop->target->arch },
		{ "_subject_triplet", order_triplet(order) },
	};
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		g_autofree char *quoted = g_shell_quote(variables[i][1]);
		g_string_append_printf(text, "%s=%s\n", variables[i][0], quoted);
	}
	g_autofree char *sha256 = store_add_data(text->str, text->len, error);
	g_autofree char *path = sha256 ? store_path(sha256) : NULL;
	request_recipe_set(request, json_deep_copy(request_recipe(request)));
	tree_overlay(request_recipe(request), files);
	request_making_extends_set(request, true);
	return path && tree_add_file(request_recipe(request), SUBJECT_FILE, path, error);
}

static json_t *request_of_recipe(const Workshop *workshop, const json_t *order, GError **error)
{
	g_autoptr(json_t) files = list_recipe_files(workshop->target, order_recipe(order));
	g_autofree char *name = g_strconcat(order_recipe(order), MADE_SUFFIX, NULL);

	if (!file_name_is_plain(order_recipe(order)) || !tree_find(files, "twin.sh")) {
		error_set(error, ERROR_INPUT,
			  "the profile %s has no " TWINS_RECIPES_FOLDER
			  "/%s/twin.sh\nAdd it, or remove Recipe from " TWINS_TABLE_FILE ".",
			  workshop->target->name, order_recipe(order));
		return NULL;
	}
	g_autoptr(json_t) request = order_pkgbase(order)
					    ? request_of_porter(workshop, order, NULL, error)
					    : request_of_distribution(workshop, order, files, error);
	if (!request)
		return NULL;
	tree_remove(files, "PKGBUILD");
	request_name_set(request, order_recipe(order));
	if (!extend(request, workshop, order, files, error))
		return NULL;
	request_making_sample_set(request, json_incref(order_sample(order)));
	document_set_string(request_making_keys_open(request), name, made_key(order));
	return g_steal_pointer(&request);
}

/* The profile may know what such a recipe needs to serve as a twin. */
static json_t *request_of_own(const Workshop *workshop, const json_t *order, json_t *needs, GError **error)
{
	g_autoptr(json_t) request = request_of_porter(workshop, order, needs, error);
	g_autofree char *path = g_strconcat(TWINS_RECIPES_FOLDER "/own/", order_pkgbase(order), ".sh", NULL);
	File addition = file_from_json(tree_find(profile_files(workshop->target->document), path));

	if (!request || !addition.document)
		return g_steal_pointer(&request);
	addition.name = "twin.sh";
	g_autoptr(json_t) files = json_pack("[o]", file_entry_new(&addition));
	return extend(request, workshop, order, files, error) ? g_steal_pointer(&request) : NULL;
}

json_t *twin_request_new(const Workshop *workshop, const json_t *order, json_t *needs, GError **error)
{
	json_t *request = order_recipe(order) ? request_of_recipe(workshop, order, error)
					      : request_of_own(workshop, order, needs, error);

	if (!request)
		return NULL;
	g_autofree char *name = g_strconcat(request_name(request), MADE_SUFFIX, NULL);
	request_name_set(request, name);
	request_profile_set(request, json_incref(workshop->host->document));
	request_twin_profile_set(request, json_incref(workshop->target->document));
	json_object_set_new(request_options_open(request), "nocheck", json_true());
	request_renew(request, connection_host(workshop->connection)->name);
	return request;
}
