#include "driver/twins/overview.h"

#include "base/files.h"
#include "base/paths.h"
#include "driver/twins/orders.h"
#include "model/record.h"
#include "repo/local_repo.h"
#include "store/store.h"
#include "twins/table.h"

enum {
	EXTRAS_FORMAT = 1
};

/* Of what a root is to have besides its base. */
INTEGER_FIELD(extras_format, "format");
ARRAY_FIELD(extras_names, "names");
ARRAY_FIELD(extras_install, "install");
ARRAY_FIELD(extras_repository, "repository");

static char *extras_path(const char *profile)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, profile, -1);

	return paths_state("lacking-twins", digest, NULL);
}

void twins_overview_remember(const json_t *record)
{
	const json_t *request = record_request(record);
	g_autofree char *path = extras_path(request_profile_name(request));
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(json_t) extras = json_object();

	extras_format_set(extras, EXTRAS_FORMAT);
	extras_names_set(extras, json_incref(record_root_depends(record)));
	extras_install_set(extras, json_incref(request_install(request)));
	extras_repository_set(extras, json_incref(request_repository(request)));
	if (json_array_size(twins_orders(record_twins(record))) && folder_make(folder, NULL))
		document_save(extras, path, NULL);
}

GPtrArray *twins_tools_among(const Profile *profile, const json_t *packages, GError **error)
{
	g_autofree char *path = profile_file(profile, TWINS_TABLE_FILE);
	g_autoptr(TwinsTable) table = path ? twins_table_load(path, profile->machine, error) : NULL;

	if (!table)
		return path ? NULL : g_ptr_array_new_with_free_func(g_free);
	twins_table_fit(table, packages, NULL);
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	packages_each(package, packages)
		for (guint i = 0; i < table->entries->len; i++)
			if (g_str_equal(package.name, *((TwinEntry *)table->entries->pdata[i])->packages)) {
				g_ptr_array_add(names, g_strdup(package.name));
				break;
			}
	return names;
}

static GPtrArray *list_tools(const Profile *profile, const LocalRepo *repo, const json_t *ignored,
			     GError **error)
{
	const GPtrArray *all = package_set_list(local_repo_packages(repo));
	g_autoptr(json_t) packages = json_array();

	for (guint i = 0; i < all->len; i++)
		if (!json_object_get(ignored, ((RepoPackage *)all->pdata[i])->name))
			json_array_append_new(packages, repo_package_to_json(all->pdata[i]));
	return twins_tools_among(profile, packages, error);
}

/* Its tools, and the rest in case the base or the tools need it. */
static bool add_repository(json_t *extras, const Profile *profile, const char *folder, const json_t *ignored,
			   GError **error)
{
	g_autoptr(LocalRepo) repo = local_repo_open(folder, profile->arch, error);
	g_autoptr(GPtrArray) tools = repo ? list_tools(profile, repo, ignored, error) : NULL;

	for (guint i = 0; tools && i < tools->len; i++)
		json_array_append_new(extras_names_open(extras), json_string(tools->pdata[i]));
	if (!tools)
		return false;
	g_auto(GStrv) names = document_strings(extras_names(extras));
	g_auto(GStrv) base = profile_base(profile);
	for (char **const *list = (char **const[]){ names, base, NULL }; *list; list++)
		for (char **name = *list; *name; name++)
			g_ptr_array_add(tools, g_strdup(*name));
	g_autoptr(GPtrArray) packages = package_set_closure(local_repo_packages(repo), NULL, tools);
	if (packages->len)
		extras_repository_set(extras, local_repo_export(repo, packages, error));
	return !packages->len || extras_repository(extras);
}

static json_t *request_with(const BuildOptions *options, const Profile *profile, const json_t *extras,
			    bool renews, Connection *connection, GError **error)
{
	g_autoptr(Scratch) folder = store_scratch(error);
	g_autofree char *path = folder ? g_build_filename(folder, "PKGBUILD", NULL) : NULL;
	g_autoptr(GString) text = g_string_new(
		"pkgname=twins\npkgver=1\npkgrel=1\narch=(any)\npackage() { :; }\nmakedepends=(");
	g_auto(GStrv) names = document_strings(extras_names(extras));
	const BuildSettings settings = { profile, .install = (const char *const *)options->install,
					 .repository = extras_repository(extras) };

	for (char **name = names; *name; name++) {
		g_autofree char *quoted = g_shell_quote(*name);
		g_string_append_printf(text, " %s", quoted);
	}
	g_string_append(text, " )\n");
	json_t *request = path && file_write(path, text->str, -1, 0644, error)
				  ? build_request_new(&settings, folder, connection, error)
				  : NULL;
	if (request && extras_install(extras))
		request_install_set(request, json_incref(extras_install(extras)));
	if (request)
		request_renews_twins_set(request, renews);
	return request;
}

static json_t *survey(json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) record = request ? twin_survey(request, connection, error) : NULL;

	if (record && record_status(record) != STATUS_OK) {
		error_set(error, record_exit_status(record), "%s", record_error_message(record));
		return NULL;
	}
	return g_steal_pointer(&record);
}

static json_t *make_and_tell(const BuildOptions *options, bool makes, json_t *request, json_t *first,
			     Connection *connection, GError **error)
{
	const TwinSupply supply = { connection, connection_reporter(connection), .is_asked = makes,
				    .waits = makes, .only_looks = !makes };
	g_autoptr(json_t) outcomes = twin_survey_fill(&supply, request, options->ports, first, error);
	bool has_news = false;

	document_each(outcome, outcomes)
		has_news |= outcome_state(outcome) == SUPPLY_MADE;
	request_renews_twins_set(request, false);
	g_autoptr(json_t) record = !outcomes  ? NULL
				   : has_news ? survey(request, connection, error)
					      : json_incref(first);
	if (!record)
		return NULL;
	json_t *twins = record_twins_open(record);
	if (!*twins_mode(twins)) {
		twins_mode_set(twins, "off");
		twins_reason_set(twins, "the build is native");
	}
	twins_used_open(twins);
	twins_unused_open(twins);
	twins_orders_set(twins, g_steal_pointer(&outcomes));
	return json_incref(twins);
}

json_t *twins_overview(const BuildOptions *options, bool makes, Connection *connection, GError **error)
{
	g_autoptr(Profile) profile = build_options_profile(options, connection, error);
	g_autoptr(json_t) extras = json_object();

	extras_names_set(extras, document_new_strings((const char *const *)options->operands));
	if (!profile ||
	    (options->local_repo && !add_repository(extras, profile, options->local_repo, NULL, error)))
		return NULL;
	g_autofree char *path = extras_path(profile->name);
	g_autoptr(json_t) last = *options->operands || options->install || options->local_repo
					 ? NULL
					 : document_load(path, RECORD_SIZE_LIMIT, NULL);
	g_autoptr(json_t) request = extras_format(last) == EXTRAS_FORMAT
					    ? request_with(options, profile, last, true, connection, NULL)
					    : NULL;
	g_autoptr(json_t) record = survey(request, connection, NULL);
	/* Its packages may be gone. */
	if (!record) {
		if (last)
			folder_remove(path, NULL);
		json_decref(request);
		request = request_with(options, profile, extras, true, connection, error);
		record = survey(request, connection, error);
	}
	return record ? make_and_tell(options, makes, request, record, connection, error) : NULL;
}

json_t *twins_lacking(const BuildOptions *options, const Profile *profile, const json_t *ignored,
		      Connection *connection, GError **error)
{
	const TwinSupply supply = { connection, .only_looks = true };
	g_autoptr(json_t) extras = json_object();

	if (options->local_repo && !add_repository(extras, profile, options->local_repo, ignored, error))
		return NULL;
	g_autoptr(json_t) request = request_with(options, profile, extras, false, connection, error);
	g_autoptr(json_t) record = survey(request, connection, error);
	return record ? twin_survey_fill(&supply, request, options->ports, record, error) : NULL;
}
