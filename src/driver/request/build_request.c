#include "driver/request/build_request.h"

#include <string.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "driver/jobs/jobs.h"
#include "driver/request/sent_rules.h"
#include "driver/request/sent_sources.h"
#include "gpu/settings.h"
#include "model/record.h"
#include "model/request.h"
#include "port/port.h"
#include "port/recipe_files.h"
#include "recipe/recipe.h"
#include "recipe/sources.h"
#include "repo/local_repo.h"
#include "store/tree.h"

static bool set_input(json_t *request, const char *name, json_t *tree)
{
	return tree && json_object_set_new(request_inputs(request), name, tree) == 0;
}

static bool add_packages(json_t *request, const char *const *files, GError **error)
{
	json_t *tree = request_install_open(request);

	for (; files && *files; files++) {
		g_autofree char *name = g_path_get_basename(*files);
		if (!tree_add_file(tree, name, *files, error))
			return false;
	}
	return true;
}

static bool is_git_folder(TreeFilter *filter G_GNUC_UNUSED, const char *path, bool is_folder G_GNUC_UNUSED)
{
	return g_str_equal(path, ".git") || g_str_has_suffix(path, "/.git");
}

/* A hook of the user's replaces the one of its name that ships. Links are followed: the folder is theirs. */
static bool add_hooks(json_t *request, GError **error)
{
	json_t *hooks = request_hooks_open(request);
	g_autofree char *shipped = paths_data("hooks");
	g_autofree char *own = paths_config("hooks", NULL);

	for (const char *const *folder = STRINGS(shipped, own); *folder; folder++) {
		g_autoptr(json_t) tree =
			file_exists(*folder)
				? tree_from_folder(*folder, &(TreeFilter){ is_git_folder }, error)
				: json_array();
		if (!tree)
			return false;
		document_each(entry, tree) {
			g_autofree char *file = g_build_filename(*folder, document_text(entry, "path"), NULL);
			if (!tree_add_file(hooks, document_text(entry, "path"), file, error))
				return false;
		}
	}
	return true;
}

/* Under make, MAKEFLAGS also has that make's options, variables and job server. Only its -j and -l are
 * meant for a build. */
static void drop_outer_make(json_t *environment)
{
	g_auto(GStrv) words = g_strsplit(document_text(environment, "MAKEFLAGS"), " ", -1);
	g_autoptr(GString) kept = g_string_new(NULL);

	for (char **word = words; *word && !g_str_equal(*word, "--"); word++)
		if (g_regex_match_simple("^-[jl][0-9.]+\\z", *word, 0, 0))
			g_string_append_printf(kept, "%s%s", kept->len ? " " : "", *word);
	document_set_string(environment, "MAKEFLAGS", kept->len ? kept->str : NULL);
}

static bool add_environment(json_t *request, GError **error)
{
	json_t *environment = request_environment(request);
	g_autofree char *now = g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / G_USEC_PER_SEC);

	document_set_string(environment, "SOURCE_DATE_EPOCH", now);
	for (const char *const *name = STRINGS("SOURCE_DATE_EPOCH", "MAKEFLAGS", "NPROC", "PACKAGER"); *name;
	     name++)
		if (g_getenv(*name) && *g_getenv(*name))
			document_set_string(environment, *name, g_getenv(*name));
	if (g_getenv("MAKELEVEL"))
		drop_outer_make(environment);
	const char *epoch = document_text(environment, "SOURCE_DATE_EPOCH");
	return g_ascii_string_to_unsigned(epoch, 10, 0, G_MAXINT64, NULL, NULL) ||
	       error_set(error, ERROR_INPUT,
			 "SOURCE_DATE_EPOCH is '%s'\nSet it to a number of seconds, or unset it.", epoch);
}

/* A host for which there is no such profile builds without twins. */
static bool add_twin_profile(json_t *request, const Profile *profile, Connection *connection, GError **error)
{
	const json_t *hello = connection_hello(connection, error);
	const Machine *machine = machine_find(host_facts_machine(hello_host(hello)));
	const char *pattern = profile_get(profile, "twins", "Profile");

	if (!machine || !pattern || machine == profile->machine)
		return hello != NULL;
	g_autoptr(GString) name = g_string_new(pattern);
	g_autoptr(GError) fault = NULL;
	g_string_replace(name, "$machine", machine->name, 0);
	g_autoptr(Profile) twin = profile_load(name->str, &fault);
	if (twin)
		json_object_set(request, "twin_profile", twin->document);
	else
		reporter_warn(connection_reporter(connection), "No twins: %.*s",
			      error_summary_length(fault->message), fault->message);
	return true;
}

bool build_request_readdress(json_t *request, const Profile *profile, Connection *connection, GError **error)
{
	request_renew(request, connection_host(connection)->name);
	return add_twin_profile(request, profile, connection, error);
}

json_t *build_request_describe(const json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) describe = json_deep_copy(request);

	document_set_string(describe, "action", "describe");
	json_object_set_new(describe, "options", options_with(request_options(request), OPTION_DESCRIBES));
	json_object_del(json_object_get(describe, "inputs"), "install");
	/* It is short, so it waits in no queue. */
	json_object_set_new(describe, "launcher", json_object());
	request_renew(describe, connection_host(connection)->name);

	const char *id = document_text(describe, "job");
	g_autoptr(json_t) submitted = jobs_submit(connection, describe, error);
	json_t *record = submitted ? jobs_follow(connection, id, true, -1, error) : NULL;
	if (record)
		json_decref(connection_call(connection, call_new(CALL_FORGET, id), NULL));
	return record;
}

/* A recipe that cannot be described keeps its folder's name, and its build then says what is wrong. */
static bool learn_pkgbase(json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) record = build_request_describe(request, connection, error);
	const char *pkgbase = document_string(record_recipe(record), "pkgbase");

	if (record && file_name_is_plain(pkgbase))
		request_name_set(request, pkgbase);
	return record != NULL;
}

static bool set_files(json_t *request, RecipeFiles *files, GError **error)
{
	return recipe_files_read(files, error) &&
	       set_input(request, "recipe", json_incref(files->recipe_tree)) &&
	       (!files->port || set_input(request, "port", json_incref(files->port_tree)));
}

/* A recipe that cannot be described gets no more files, and its build then says what is wrong. */
static bool add_named_files(json_t *request, const RecipeFiles *files, Connection *connection, GError **error)
{
	g_autoptr(json_t) record = build_request_describe(request, connection, error);
	const char *text = record_srcinfo(record);
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), NULL);
	g_autoptr(GPtrArray) sources =
		srcinfo ? sources_list(srcinfo, files->profile->arch, false, NULL) : NULL;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	if (!sources)
		return record != NULL;
	for (guint i = 0; i < sources->len; i++)
		if (((Source *)sources->pdata[i])->kind != SOURCE_VCS)
			g_strv_builder_add(builder, ((Source *)sources->pdata[i])->name);
	g_auto(GStrv) names = g_strv_builder_end(builder);
	g_auto(RecipeFiles) more = { files->profile, files->recipe, files->port, files->outputs,
				     (const char *const *)names };
	return set_files(request, &more, error);
}

static GStrv list_outputs(const BuildSettings *settings)
{
	const char *folders[] = { settings->output, settings->local_repo, g_getenv("PKGDEST"),
				  g_getenv("LOGDEST") };
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
		if (folders[i])
			g_strv_builder_add(builder, folders[i]);
	return g_strv_builder_end(builder);
}

/* The recipe's files, and those of its port, with their settings. */
static bool add_recipe(json_t *request, const char *ports, RecipeFiles *files, Reporter *reporter,
		       GError **error)
{
	if (!set_files(request, files, error))
		return false;
	request_port_settings_set(request, NULL);

	g_auto(Options) users = options_resolve(request);
	if (json_object_set_new(
		    request, "port",
		    port_load_settings(files->recipe, files->port, users.network, reporter, error)) != 0)
		return false;
	g_autoptr(GpuSettings) valid = gpu_settings_parse(request, error);
	if (!valid)
		return false;
	return !ports ||
	       port_add_emulation_lists(request_port_settings(request), ports, request_name(request), error);
}

static char *folder_name(const char *folder)
{
	g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
	g_autofree char *name = g_path_get_basename(absolute);

	return g_regex_match_simple("^[A-Za-z0-9@_+][A-Za-z0-9@._+-]{0,150}\\z", name, G_REGEX_RAW, 0)
		       ? g_steal_pointer(&name)
		       : g_strdup("recipe");
}

json_t *build_request_new(const BuildSettings *settings, const char *folder, Connection *connection,
			  GError **error)
{
	g_autofree char *pkgbase = recipe_literal_pkgbase(folder);
	g_autofree char *fallback = folder_name(folder);
	g_autoptr(json_t) request =
		request_new(ACTION_BUILD, pkgbase ? pkgbase : fallback, connection_host(connection)->name);

	json_object_set(request, "profile", settings->profile->document);
	if (settings->options)
		request_options_set(request, json_deep_copy(settings->options));
	if (settings->repository)
		set_input(request, "repository", json_deep_copy(settings->repository));
	g_auto(GStrv) outputs = list_outputs(settings);
	g_autofree char *port = pkgbase && settings->ports ? port_find(settings->ports, pkgbase) : NULL;
	g_auto(RecipeFiles) files = { settings->profile, folder, port, (const char *const *)outputs };
	if (!add_recipe(request, pkgbase ? settings->ports : NULL, &files, connection_reporter(connection),
			error) ||
	    !add_packages(request, settings->install, error) || !add_hooks(request, error) ||
	    !set_input(request, "rules", sent_rules_tree(error)) || !add_environment(request, error) ||
	    !add_twin_profile(request, settings->profile, connection, error))
		return NULL;
	if (!pkgbase && settings->ports) {
		if (!learn_pkgbase(request, connection, error))
			return NULL;
		files.port = port = port_find(settings->ports, request_name(request));
		if (!add_recipe(request, settings->ports, &files, NULL, error))
			return NULL;
	}
	if (files.is_in_doubt && !add_named_files(request, &files, connection, error))
		return NULL;
	if (!sent_sources_add(request, connection, error))
		return NULL;
	return g_steal_pointer(&request);
}

void build_request_avoid_published(json_t *request, const char *folder)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(request), NULL);
	g_autoptr(LocalRepo) repo =
		local_repo_exists(folder) ? local_repo_open(folder, profile->arch, NULL) : NULL;

	if (repo)
		request_published_set(request, local_repo_published(repo, request_name(request), NULL));
}
