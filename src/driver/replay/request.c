#include "driver/replay/request.h"

#include "base/child.h"
#include "driver/replay/supply.h"
#include "driver/request/build_request.h"
#include "driver/twins/orders.h"
#include "model/options.h"
#include "model/public_record.h"
#include "model/record.h"
#include "model/request.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

json_t *replay_request_pin(const PastBuild *past)
{
	json_t *request = json_deep_copy(record_request(past->record));

	request_launcher_set(request, NULL);
	/* A record must not choose what a host takes for a twin. */
	if (request_making(request)) {
		request_making_keys_set(request, NULL);
		request_making_needs_set(request, NULL);
		request_is_idle_set(request, false);
	} else {
		request_twin_profile_set(request, NULL);
	}
	request_resume_set(request, NULL);
	request_farm_set(request, NULL);
	g_auto(Options) recorded = options_resolve(record_request(past->record));
	request_options_set(request, options_with(request_options(request), OPTION_INHERITED));
	/* It was the GPU host's to meet. */
	if (recorded.gpu_host)
		json_object_del(request_options(request), "require_gpu");
	request_replay_of_set(request, record_job(past->record));
	request_pinned_sources_set(request, json_deep_copy(record_sources(past->record)));
	if (request_allows_drift(request))
		request_allows_drift_set(request, false);
	request_repository_set(request, json_incref(record_local_repository(past->record)));
	if (record_has_root(past->record)) {
		request_pinned_installed_set(request, json_incref(record_installed(past->record)));
		request_pinned_named_set(request, NULL);
		/* Those of their packages that the job used are among the pinned ones. */
		request_repository_set(request, NULL);
		request_install_set(request, json_incref(record_gpu_load_packages(past->record)));
	}
	if (past->repositories)
		request_repositories_set(request, json_incref(past->repositories));
	/* These go into .BUILDINFO. */
	for (const char *const *name = STRINGS("BUILDTOOL", "BUILDTOOLVER"); *name; name++)
		json_object_set(request_environment_open(request), *name,
				json_object_get(record_environment(past->record), *name));
	return request;
}

static char *describe_openings(const Options *recorded, const ReplaySettings *settings)
{
	GString *flags = g_string_new(NULL);

	for (guint i = 0; !json_object_get(settings->options, "binds") && i < recorded->binds->len; i++) {
		const Bind *bind = &g_array_index(recorded->binds, Bind, i);

		g_string_append_printf(flags, " %s %s%s%s", bind->is_writable ? "-d" : "-D", bind->source,
				       bind->target ? ":" : "", bind->target ?: "");
	}
	if (recorded->network == NETWORK_HOST && !json_object_get(settings->options, "network"))
		g_string_append(flags, " --network host");
	if (recorded->allow && !json_object_get(settings->options, "allow"))
		g_string_append_printf(flags, " --allow %s", allowance_names(recorded->allow));
	return g_string_free(flags, false);
}

/* A record must not choose which of the user's folders and services a recipe gets to see. */
static bool settle_openings(const PastBuild *past, const ReplaySettings *settings, json_t *request,
			    GError **error)
{
	const json_t *original = record_request(past->record);
	const json_t *noted = note_options(&past->note, original);
	g_auto(Options) recorded = options_resolve(original);
	g_auto(Options) vouched = options_resolve_given(noted);
	g_autofree char *flags = describe_openings(&recorded, settings);
	Network network = noted ? vouched.network : MIN(recorded.network, NETWORK_ON);
	json_t *options = options_without(request_options(request), OPTION_NOTED);

	json_object_update(options, (json_t *)noted);
	json_object_del(options, "network");
	if (network != recorded.network || json_object_get(request_options(original), "network"))
		option_give(options, option_find("network"), network_name(network), NULL);
	json_object_del(options, "allow");
	if (vouched.allow != recorded.allow || json_object_get(request_options(original), "allow"))
		option_give(options, option_find("allow"), allowance_names(vouched.allow), NULL);
	request_options_set(request, options);
	return noted || !*flags || settings->allow_drift ||
	       error_set(error, ERROR_INPUT,
			 "the job had folders or services of its host bound:%s\nGive those options yourself "
			 "if you trust "
			 "the recipe, or pass --allow-drift to build without them.",
			 flags);
}

static void drop_source(json_t *request, const char *name)
{
	json_t *pinned = request_pinned_sources(request);

	for (size_t i = json_array_size(pinned); i--;)
		if (g_str_equal(file_from_json(json_array_get(pinned, i)).name, name))
			json_array_remove(pinned, i);
	tree_remove(request_sources(request), name);
}

/* One package cannot be swapped alone, since the others must fit it; so all are resolved anew. */
static void let_drift(const PastBuild *past, json_t *lacking, json_t *request)
{
	const json_t *recorded = record_request(past->record);

	if (supply_drop(lacking, "package")) {
		request_pinned_installed_set(request, NULL);
		request_repository_set(request, json_incref(record_local_repository(past->record)));
		request_install_set(request, json_incref(request_install(recorded)));
	}
	files_each(need, lacking)
		if (g_strv_contains(STRINGS("source", "sources"), need_kind(need.document)))
			drop_source(request, need.name);
}

static json_t *find_lacking(PastBuild *past, Connection *connection, json_t *request, GError **error)
{
	g_autoptr(json_t) needs = supply_list_needs(request);
	g_autoptr(json_t) lacking = supply_host(past, connection, request, needs, error);

	/* Without its clone, the job fetches the recorded commit. */
	files_each(need, lacking)
		if (g_str_equal(need_kind(need.document), "repositories"))
			tree_remove(request_repositories(request), need.name);
	supply_drop(lacking, "repositories");
	/* Rules do not change what is built, so today's will do. */
	if (supply_drop(lacking, "rules") && !build_request_set_rules(request, error))
		return NULL;
	return g_steal_pointer(&lacking);
}

/* A source that the host has under its digest alone is found by name among the sent ones. */
static void name_sources(json_t *request)
{
	g_autoptr(json_t) needs = supply_list_needs(request);
	g_autoptr(json_t) tree = json_array();

	files_each(need, needs)
		if (g_str_equal(need_kind(need.document), "source"))
			json_array_append_new(tree, file_entry_new(&need));
	tree_overlay(request_sources_open(request), tree);
}

static bool supply(PastBuild *past, bool allow_drift, Connection *connection, json_t *request, GError **error)
{
	g_autoptr(json_t) lacking = find_lacking(past, connection, request, error);

	if (json_array_size(lacking) && allow_drift) {
		g_autofree char *list = supply_describe(lacking);
		reporter_warn(connection_reporter(connection),
			      "these can no longer be had, so the build drifts:%s", list);
		let_drift(past, lacking, request);
		json_decref(lacking);
		lacking = find_lacking(past, connection, request, error);
	}
	if (!json_array_size(lacking))
		return lacking != NULL;
	g_auto(Options) options = options_resolve(request);
	if (options.offline) {
		files_each(need, lacking)
			offline_lacks(error, need_kind(need.document), "%s", need.name);
		return false;
	}
	g_autofree char *list = supply_describe(lacking);
	return error_set(error, ERROR_HOST, "the replay needs what can no longer be had:%s\n%s", list,
			 allow_drift ? "Name a folder that has these files, or replay a bundle."
				     : "Name a folder that has these files, replay a bundle, or pass "
				       "--allow-drift to take "
				       "the packages and sources of today.");
}

/* A twin would serve the host's later builds too, so a stranger's stays out. Without it the build is only
 * slower. */
static void carry_twins(PastBuild *past, Connection *connection)
{
	bool is_ours = note_options(&past->note, record_request(past->record));

	document_each(twin, is_ours ? twins_used(record_twins(past->record)) : NULL)
		document_each(entry, twin_made(twin)) {
			bool is_whole = tree_validate(made_files(entry), NULL) &&
					!twin_is_there(connection, made_key(entry));
			files_each(file, made_files(entry))
				is_whole = is_whole && file.sha256 &&
					   (store_has(file.sha256) || past_build_fetch(past, &file));
			if (is_whole)
				twin_send(connection, entry, NULL);
		}
}

json_t *replay_request_new(PastBuild *past, const ReplaySettings *settings, Connection *connection,
			   GError **error)
{
	g_autoptr(json_t) request = replay_request_pin(past);
	Reporter *reporter = connection_reporter(connection);

	if (!settle_openings(past, settings, request, error))
		return NULL;
	json_object_update(request_options_open(request), (json_t *)settings->options);
	if (settings->profile) {
		request_profile_set(request, json_incref(settings->profile->document));
		json_array_extend(request_ignored(request), settings->profile->ignored);
	}
	if (settings->allow_drift)
		request_allows_drift_set(request, true);
	if (!record_has_root(past->record))
		reporter_warn(reporter,
			      "the job ended before its root was whole, so packages are resolved anew");
	if (record_resumed_from(past->record))
		reporter_warn(reporter,
			      "the job went on in another's build tree; the replay starts in a clean one");

	g_autoptr(Profile) profile = profile_from_document(request_profile(request), error);
	if (!profile || !build_request_readdress(request, profile, connection, error) ||
	    !supply(past, settings->allow_drift, connection, request, error))
		return NULL;
	name_sources(request);
	carry_twins(past, connection);
	return g_steal_pointer(&request);
}

bool replay_request_pin_buildinfo(json_t *request, const json_t *info, bool allow_drift, Reporter *reporter,
				  GError **error)
{
	static const char *const variables[][2] = { { "builddate", "SOURCE_DATE_EPOCH" },
						    { "packager", "PACKAGER" },
						    { "buildtool", "BUILDTOOL" },
						    { "buildtoolver", "BUILDTOOLVER" } };
	const char *wanted = document_string(info, "pkgbuild_sha256sum");
	const char *found = file_from_json(tree_find(request_recipe(request), "PKGBUILD")).sha256 ?: "";

	/* What a port makes of the PKGBUILD is known only on the host. */
	if (wanted && !g_str_equal(wanted, found) && !json_array_size(request_port(request)) && !allow_drift)
		return error_set(error, ERROR_INPUT,
				 "this PKGBUILD is not the one that built %s %s\nCheck out that version of "
				 "the recipe, give "
				 "--ports if a port patched it, or pass --allow-drift.",
				 document_text(info, "pkgname"), document_text(info, "pkgver"));
	if (!g_str_equal(document_text(info, "builddir"), "/build"))
		reporter_warn(reporter, "the package was built in %s and not in /build, so it will differ",
			      document_text(info, "builddir"));
	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		json_object_set(request_environment(request), variables[i][1],
				json_object_get(info, variables[i][0]));
	request_aim_at_version(request, document_text(info, "pkgver"));
	request_pinned_named_set(request, json_incref(json_object_get(info, "installed")));
	if (allow_drift)
		request_allows_drift_set(request, true);
	return true;
}
