#include "driver/replay/supply.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/secrets.h"
#include "driver/jobs/downloads.h"
#include "driver/jobs/jobs.h"
#include "model/options.h"
#include "model/request.h"
#include "root/packages.h"
#include "root/stage0/stage0.h"

/* A source whose whole URL only the recipe has. If nobody has the file, the job can still download it. */
#define JOBS_OWN_DOWNLOAD "download"

static json_t *add_need(json_t *needs, const char *kind, const File *file)
{
	json_t *need = file_entry_new(file);

	need_kind_set(need, kind);
	json_array_append_new(needs, need);
	return need;
}

static void add_tree(json_t *needs, const char *kind, const json_t *tree)
{
	files_each(file, tree)
		if (file.sha256)
			add_need(needs, kind, &file);
}

static void add_package(json_t *needs, const Profile *profile, const Package *package)
{
	const char *file = *package->file ? package->file : package->name;
	json_t *need = add_need(needs, "package",
				&(File){ .name = file, .sha256 = package->sha256, .size = package->size });
	g_auto(GStrv) servers = packages_urls(profile, package->document, "");
	g_auto(GStrv) archives = packages_archive_urls(profile, file);
	g_autoptr(json_t) more = document_new_strings((const char *const *)archives);

	call_urls_set(need, document_new_strings((const char *const *)servers));
	/* An archive has what the distribution published, and nothing of the porter's own. */
	if (!packages_is_users_own(package->document))
		json_array_extend(call_urls(need), more);
	need_package_set(need, json_incref(package->document));
	call_is_package_set(need, true);
}

static json_t *real_profile(const json_t *request)
{
	json_t *profile = json_deep_copy(request_profile(request));

	profile_restore_mirrors(profile);
	return profile;
}

json_t *supply_list_needs(const json_t *request)
{
	g_autoptr(json_t) document = real_profile(request);
	g_autoptr(Profile) profile = profile_from_document(document, NULL);
	json_t *needs = json_array(), *tree;
	const char *name;

	json_object_foreach(request_inputs(request), name, tree)
		add_tree(needs, name, tree);
	add_tree(needs, "profile", profile_files(profile->document));
	packages_each(package, request_pinned_installed(request))
		if (*package.sha256)
			add_package(needs, profile, &package);
	files_each(source, request_pinned_sources(request)) {
		/* The recipe brings its own, which the port's patch may change. */
		if (!source.sha256 || g_str_equal(source.origin, "recipe"))
			continue;
		bool is_hidden = secrets_are_hidden(source.url ?: "");
		json_t *need = add_need(needs, is_hidden ? JOBS_OWN_DOWNLOAD : "source", &source);
		if (!is_hidden)
			json_array_append_new(call_urls_open(need), json_string(source.url));
	}
	return needs;
}

static json_t *call_about(Call kind, json_t *needs)
{
	json_t *call = call_new(kind, NULL);

	call_files_set(call, json_incref(needs));
	return call;
}

/* Keeps in `*needs` those that the host's store lacks. */
static bool narrow(Connection *connection, json_t **needs, GError **error)
{
	g_autoptr(json_t) all = *needs;
	g_autoptr(json_t) missing =
		json_array_size(all) ? connection_call(connection, call_about(CALL_MISSING, all), error)
				     : json_array();
	g_autoptr(json_t) present = packages_without(all, missing, BY_DIGEST);

	*needs = packages_without(all, present, BY_DIGEST);
	return missing != NULL;
}

/* Sends what the driver has, or with `fetch` what it can get from the job's host. */
static bool send_found(PastBuild *past, Connection *connection, bool fetch, json_t **needs, GError **error)
{
	g_autoptr(json_t) found = json_array();

	if (fetch && past->connection && json_array_size(*needs))
		reporter_step(connection_reporter(connection), "Looking for %zu files on %s...",
			      json_array_size(*needs), host_label(past->host));
	files_each(need, *needs)
		if (!interrupt_is_pending() &&
		    (fetch ? past_build_fetch(past, &need) : past_build_find_here(past, need.document)))
			json_array_append(found, need.document);
	return (!json_array_size(found) || jobs_upload(connection, found, error)) &&
	       narrow(connection, needs, error);
}

/* A host's failure to get something only leaves it missing. */
static bool ask_host(Connection *connection, json_t *call, json_t **needs, GError **error)
{
	g_autoptr(GError) fault = NULL;

	json_decref(connection_call(connection, call, &fault));
	if (error_is(fault, ERROR_INTERRUPTED) || error_is(fault, ERROR_LINK)) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return false;
	}
	if (fault)
		reporter_warn(connection_reporter(connection), "%.*s", error_summary_length(fault->message),
			      fault->message);
	return narrow(connection, needs, error);
}

static bool download(Connection *connection, json_t **needs, GError **error)
{
	size_t count = 0;

	document_each(need, *needs)
		count += json_array_size(call_urls(need)) > 0;
	if (!count)
		return true;
	reporter_step(connection_reporter(connection), "Downloading %zu recorded files on %s...", count,
		      host_label(connection_host(connection)));
	return ask_host(connection, call_about(CALL_DOWNLOAD, *needs), needs, error);
}

/* Converting a .deb gives the same bytes each time, so this works for as long as Debian has that version. */
static bool convert(Connection *connection, const json_t *request, json_t **needs, GError **error)
{
	g_autoptr(json_t) packages = json_array();
	bool is_needed = false;

	document_each(need, *needs)
		is_needed |= g_str_equal(package_from_json(need_package(need)).origin, STAGE0_REPOSITORY);
	if (!is_needed)
		return true;
	packages_each(package, request_pinned_installed(request))
		if (g_str_equal(package.origin, STAGE0_REPOSITORY))
			json_array_append(packages, package.document);
	reporter_step(connection_reporter(connection), "Converting Debian's packages again on %s...",
		      host_label(connection_host(connection)));
	json_t *call = call_new(CALL_CONVERT, NULL);
	call_profile_set(call, real_profile(request));
	call_packages_set(call, json_incref(packages));
	return ask_host(connection, call, needs, error);
}

bool supply_drop(json_t *needs, const char *kind)
{
	size_t count = json_array_size(needs);

	for (size_t i = count; i--;)
		if (g_str_equal(need_kind(json_array_get(needs, i)), kind))
			json_array_remove(needs, i);
	return json_array_size(needs) < count;
}

/* This machine gets them as for a replay of its own, and sends them on. */
static bool supply_by_driver(PastBuild *past, Connection *connection, const json_t *request, json_t **needs,
			     GError **error)
{
	const Host *here = downloads_host(connection_host(connection));
	g_autoptr(Connection) local = connection_new(here, connection_reporter(connection));
	g_autoptr(json_t) lacking = supply_host(past, local, request, *needs, error);

	return lacking && send_found(past, connection, false, needs, error);
}

json_t *supply_host(PastBuild *past, Connection *connection, const json_t *request, const json_t *needs,
		    GError **error)
{
	g_autoptr(json_t) lacking = json_copy((json_t *)needs);
	g_auto(Options) options = options_resolve(request);
	bool is_origin = past->host && g_strcmp0(past->host->name, connection_host(connection)->name) == 0;

	if (!narrow(connection, &lacking, error) || !send_found(past, connection, false, &lacking, error))
		return NULL;
	if (connection_host(connection)->downloads_by_driver) {
		if (json_array_size(lacking) && !supply_by_driver(past, connection, request, &lacking, error))
			return NULL;
	} else if ((!options.offline && !download(connection, &lacking, error)) ||
		   (!is_origin && !send_found(past, connection, true, &lacking, error)) ||
		   (!options.offline && !convert(connection, request, &lacking, error))) {
		return NULL;
	}
	supply_drop(lacking, JOBS_OWN_DOWNLOAD);
	return g_steal_pointer(&lacking);
}

char *supply_describe(const json_t *needs)
{
	GString *text = g_string_new(NULL);

	document_each(need, needs) {
		Package package = package_from_json(need_package(need));
		g_string_append_printf(text, "\n  %-8s %s%s%s", need_kind(need),
				       package.document ? package.name : file_from_json(need).name,
				       package.document ? " " : "", package.version);
	}
	return g_string_free(text, false);
}
