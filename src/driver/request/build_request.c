#include "driver/request/build_request.h"

#include <string.h>

#include "base/checkout.h"
#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "diagnose/rules.h"
#include "driver/jobs/jobs.h"
#include "driver/request/clones.h"
#include "gpu/settings.h"
#include "model/record.h"
#include "model/request.h"
#include "port/lists.h"
#include "port/port.h"
#include "port/recipe_files.h"
#include "recipe/recipe.h"
#include "recipe/sources.h"
#include "repo/local_repo.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	TEXT_SIZE_LIMIT = 4 * 1024 * 1024,
	KEY_LIMIT = 1000,
};

bool build_request_set_rules(json_t *request, GError **error)
{
	g_auto(GStrv) folders = rules_default_folders();

	request_rules_set(request, json_array());
	for (int i = 0; folders[i]; i++) {
		g_auto(GStrv) files = rules_list_files(STRINGS(folders[i]));
		g_autoptr(Rules) checked = NULL;

		if (i == 0 && *files && !(checked = rules_load((const char *const *)folders, error)))
			return false;
		for (char **file = files; *file; file++) {
			g_autofree char *name = g_path_get_basename(*file);
			/* A tree is sorted by path, and the order of the rules matters. */
			g_autofree char *path = g_strdup_printf("%d/%s", i, name);
			if (!tree_add_file(request_rules(request), path, *file, error))
				return false;
		}
	}
	return true;
}

static void append_text(GString *all, const File *file)
{
	g_autofree char *stored = store_path(file->sha256);
	g_autofree char *text = file_read(stored, TEXT_SIZE_LIMIT, NULL, NULL);

	g_string_append_printf(all, "%s\n", text ?: "");
}

char *build_request_recipe_text(const json_t *request)
{
	GString *all = g_string_new(NULL);

	files_each(file, request_recipe(request))
		if (file.sha256 && g_str_equal(file.name, "PKGBUILD"))
			append_text(all, &file);
	files_each(file, request_port(request))
		if (file.sha256 &&
		    (g_str_equal(file.name, "PKGBUILD") || g_str_has_suffix(file.name, ".patch")))
			append_text(all, &file);
	return g_string_free(all, FALSE);
}

static bool hints_at_gpus(const char *text)
{
	return g_regex_match_simple("(?<![a-z])(hip|hsa|roc[mr]|amdg|gfx|gpu|offload)|\\.co$", text,
				    G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

bool build_request_add_test_needs(const json_t *request, GPtrArray *names)
{
	g_auto(Options) options = options_resolve(request);
	g_autofree char *text = build_request_recipe_text(request);
	bool is_likely =
		options.gpu_targets || options.gpu_code || *options.gpu_test_depends || hints_at_gpus(text);

	files_each(file, request_recipe(request))
		is_likely = is_likely || hints_at_gpus(file.name);
	if (!is_likely)
		return false;
	for (char **name = options.gpu_test_depends; *name; name++)
		g_ptr_array_add(names, g_strdup(*name));
	g_ptr_array_add(names, g_strdup(GPU_HIP_PACKAGE));
	g_ptr_array_add(names, g_strdup(GPU_HSA_PACKAGE));
	return true;
}

/* Every word that looks like a fingerprint, which needs no describe job. A commit among them matches no
 * key, and makepkg accepts only those in validpgpkeys. */
static guint add_fingerprints(GStrvBuilder *arguments, const char *text)
{
	g_autoptr(GRegex) fingerprint =
		g_regex_new("\\b([0-9A-F]{40}|[0-9A-F]{64})\\b", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	guint count = 0;

	g_regex_match(fingerprint, text, 0, &match);
	for (; g_match_info_matches(match) && count < KEY_LIMIT; g_match_info_next(match, NULL), count++) {
		g_autofree char *word = g_match_info_fetch(match, 0);
		g_strv_builder_add(arguments, word);
	}
	return count;
}

/* gpg would make a home for a user who has none. */
static bool has_keyring(void)
{
	const char *chosen = g_getenv("GNUPGHOME");
	g_autofree char *usual = g_build_filename(g_get_home_dir(), ".gnupg", NULL);

	return file_exists(chosen && *chosen ? chosen : usual);
}

/* The keys from the user's gpg keyring that the recipe names. */
static bool add_keys(json_t *request, GError **error)
{
	g_auto(Options) options = options_resolve(request);
	g_autofree char *text = build_request_recipe_text(request);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
	g_autofree char *keys = NULL;

	g_strv_builder_add_many(arguments, "gpg", "--batch", "--armor", "--export-options", "export-minimal",
				"--export", NULL);
	if (sources_skip_check(&options, "--skippgpcheck") || !strstr(text, "validpgpkeys") ||
	    !has_keyring() || add_fingerprints(arguments, text) == 0)
		return true;
	g_auto(GStrv) argv = g_strv_builder_end(arguments);
	/* Without gpg or the keys, the recipe's own keys/pgp/ may still do; the job says so if not. */
	if (child_run(&(Child){ (const char *const *)argv }, &keys, NULL, NULL) < 0 || !*keys)
		return true;
	g_autofree char *sha256 = store_add_data(keys, strlen(keys), error);
	if (!sha256)
		return false;
	g_autofree char *stored = store_path(sha256);
	return tree_add_file(request_keys_open(request), "validpgpkeys.asc", stored, error);
}

/* NULL for a recipe that cannot be described: its build will say what is wrong with it. */
static GPtrArray *list_sources(const json_t *described, const Profile *profile)
{
	const char *text = record_srcinfo(described);
	g_autoptr(Srcinfo) srcinfo = srcinfo_parse(text, strlen(text), NULL);

	return srcinfo ? sources_list(srcinfo, profile->arch, false, NULL) : NULL;
}

static bool add_from_srcdest(json_t *request, const Profile *profile, Connection *connection, GError **error)
{
	const char *srcdest = g_getenv("SRCDEST");
	g_autoptr(GDir) folder = srcdest && *srcdest ? g_dir_open(srcdest, 0, NULL) : NULL;

	if (!folder || !g_dir_read_name(folder))
		return true;
	g_autoptr(json_t) described = build_request_describe(request, connection, error);
	if (!described)
		return false;
	g_autoptr(GPtrArray) sources = list_sources(described, profile);
	for (guint i = 0; sources && i < sources->len; i++) {
		const Source *source = sources->pdata[i];
		g_autofree char *path = g_build_filename(srcdest, source->name, NULL);
		if (source->kind == SOURCE_VCS)
			clones_offer(request, source, path, connection_reporter(connection));
		else if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
			 !tree_find(request_recipe(request), source->name) &&
			 !tree_find(request_port(request), source->name) &&
			 !tree_add_file(request_sources_open(request), source->label, path, error))
			return false;
	}
	return true;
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
		g_autoptr(GHashTable) ignored =
			*folder == own && json_array_size(tree) ? checkout_ignored_in(own) : NULL;
		files_each(entry, tree) {
			g_autofree char *file = g_build_filename(*folder, entry.name, NULL);
			if (ignored && checkout_covers(ignored, entry.name))
				json_array_append_new(request_ignored_open(request),
						      json_sprintf("hooks/%s", entry.name));
			if (!tree_add_file(hooks, entry.name, file, error))
				return false;
		}
	}
	return true;
}

/* Under make, MAKEFLAGS also has that make's options, variables and job server. Only its -j and -l are
 * meant for a build. */
static void drop_outer_make(json_t *environment, const char *flags)
{
	g_auto(GStrv) words = g_strsplit(flags, " ", -1);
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
		drop_outer_make(environment, g_getenv("MAKEFLAGS") ?: "");
	const char *epoch = g_getenv("SOURCE_DATE_EPOCH");
	return !epoch || !*epoch || g_ascii_string_to_unsigned(epoch, 10, 0, G_MAXINT64, NULL, NULL) ||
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
		request_twin_profile_set(request, json_incref(twin->document));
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

	if (!request_surveys_twins(request)) {
		request_options_set(describe, options_with(request_options(request), OPTION_DESCRIBES));
		request_install_set(describe, NULL);
	}
	request_repositories_set(describe, NULL);
	request_renew(describe, connection_host(connection)->name);
	return jobs_describe(connection, describe, error);
}

/* A recipe that cannot be described keeps its folder's name, and its build then says what is wrong. */
static bool learn_pkgbase(json_t *request, Connection *connection, GError **error)
{
	g_autoptr(json_t) record = build_request_describe(request, connection, error);
	const char *pkgbase = record_pkgbase(record);

	if (record && file_name_is_plain(pkgbase))
		request_name_set(request, pkgbase);
	return record != NULL;
}

static bool set_files(json_t *request, RecipeFiles *files, GError **error)
{
	if (!recipe_files_read(files, error))
		return false;
	request_recipe_set(request, json_incref(files->recipe_tree));
	json_array_extend(request_ignored_open(request), files->ignored);
	if (files->port)
		request_port_set(request, json_incref(files->port_tree));
	return true;
}

/* A recipe that cannot be described gets no more files, and its build then says what is wrong. */
static bool add_named_files(json_t *request, const RecipeFiles *files, Connection *connection, GError **error)
{
	g_autoptr(json_t) record = build_request_describe(request, connection, error);
	g_autoptr(GPtrArray) sources = list_sources(record, files->profile);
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
	request_port_settings_set(request,
				  port_load_settings(files->recipe, files->port, &users, reporter, error));
	if (!request_port_settings(request))
		return false;
	g_autoptr(GpuSettings) valid = gpu_settings_parse(request, error);
	if (!valid)
		return false;
	return !ports || port_lists_note(request_port_settings(request), ports, request_name(request), error);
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

	request_profile_set(request, json_incref(settings->profile->document));
	json_array_extend(request_ignored_open(request), settings->profile->ignored);
	if (settings->options)
		request_options_set(request, json_deep_copy(settings->options));
	request_repository_set(request, json_deep_copy(settings->repository));
	g_auto(GStrv) outputs = list_outputs(settings);
	g_autofree char *port = pkgbase && settings->ports ? port_find(settings->ports, pkgbase) : NULL;
	g_auto(RecipeFiles) files = { settings->profile, folder, port, (const char *const *)outputs };
	if (!add_recipe(request, pkgbase ? settings->ports : NULL, &files, connection_reporter(connection),
			error) ||
	    !add_packages(request, settings->install, error) || !add_hooks(request, error) ||
	    !build_request_set_rules(request, error) || !add_environment(request, error) ||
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
	if (!add_from_srcdest(request, settings->profile, connection, error) || !add_keys(request, error))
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
