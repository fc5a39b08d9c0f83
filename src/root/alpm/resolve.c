/* Dependency resolution. It always starts from an empty root, so its result does not depend on any layer. */
#include "root/alpm/alpm.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "model/items.h"
#include "model/record.h"
#include "recipe/dependency.h"
#include "root/stage0/stage0.h"
#include "store/store.h"

enum {
	/* Reading databases of this size takes longer than remembering the answer. */
	MEMO_THRESHOLD = 256 * 1024
};

typedef struct {
	const Repositories *repositories;
	const char *const *names;
	const json_t *preferred;
	alpm_handle_t *handle;
	alpm_list_t *given;  /* the packages of -I */
	GHashTable *entries; /* of those, by package: their entries in the tree */
} Resolution;

typedef struct {
	const char *dependency;
	alpm_pkg_t *package; /* NULL if no repository satisfies it */
} Need;

static bool is_preferred(const Resolution *resolution, alpm_pkg_t *package)
{
	packages_each(other, resolution->preferred)
		if (g_str_equal(other.name, alpm_pkg_get_name(package)))
			return true;
	return false;
}

static void answer(void *context, alpm_question_t *question)
{
	int index = 0;

	if (question->type != ALPM_QUESTION_SELECT_PROVIDER)
		return;
	for (alpm_list_t *item = question->select_provider.providers; item; item = item->next, index++)
		if (is_preferred(context, item->data)) {
			question->select_provider.use_index = index;
			return;
		}
}

static bool load_given(Resolution *resolution, GError **error)
{
	resolution->entries = g_hash_table_new(NULL, NULL);
	files_each(entry, resolution->repositories->source->install) {
		g_autofree char *path = store_path(entry.sha256 ?: "");
		alpm_pkg_t *package;
		if (alpm_pkg_load(resolution->handle, path, 1, 0, &package) != 0)
			return error_set(error, ERROR_INPUT,
					 "%s is not a package: %s\nGive -I a file that makepkg made.",
					 entry.name, alpm_strerror(alpm_errno(resolution->handle)));
		resolution->given = alpm_list_add(resolution->given, package);
		g_hash_table_insert(resolution->entries, package, entry.document);
	}
	return true;
}

static bool start(Resolution *resolution, GError **error)
{
	const Repositories *repositories = resolution->repositories;

	resolution->handle =
		handle_open(repositories->folder, repositories->folder, repositories->keyring, error);
	if (!resolution->handle)
		return false;
	alpm_option_set_questioncb(resolution->handle, answer, resolution);
	/* The databases' signatures were checked as they came in. */
	document_each(repository, repositories->list)
		if (!alpm_register_syncdb(resolution->handle, repository_name(repository), 0))
			return error_set(error, ERROR_INPUT, "cannot use the repository '%s': %s",
					 repository_name(repository),
					 alpm_strerror(alpm_errno(resolution->handle)));
	return load_given(resolution, error);
}

/* The user's own packages come first, also where they only provide the name. */
static alpm_pkg_t *find_in_repositories(const Resolution *resolution, const char *dependency)
{
	alpm_list_t *all = alpm_get_syncdbs(resolution->handle);
	alpm_pkg_t *package = NULL;

	if (all && g_str_equal(alpm_db_get_name(all->data), LOCAL_REPOSITORY))
		package = alpm_find_dbs_satisfier(resolution->handle, alpm_list_add(NULL, all->data),
						  dependency);
	return package || !all ? package : alpm_find_dbs_satisfier(resolution->handle, all, dependency);
}

static void queue_dependencies(GPtrArray *queue, alpm_pkg_t *package)
{
	for (alpm_list_t *item = alpm_pkg_get_depends(package); item; item = item->next)
		g_ptr_array_add(queue, alpm_dep_compute_string(item->data));
}

/* Follows the dependencies of the names and of `chosen`, as far as `chosen` does not satisfy them. Each
 * becomes a Need of the result. */
static GArray *list_needs(const Resolution *resolution, alpm_list_t *chosen)
{
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GArray *needs = g_array_new(FALSE, FALSE, sizeof(Need));

	for (const char *const *name = resolution->names; *name; name++)
		g_ptr_array_add(queue, (char *)*name);
	for (alpm_list_t *item = chosen; item; item = item->next)
		queue_dependencies(queue, item->data);
	for (guint i = 0; i < queue->len; i++) {
		char *dependency = queue->pdata[i];
		if (!g_hash_table_add(seen, dependency) || alpm_find_satisfier(chosen, dependency))
			continue;
		Need need = { dependency, find_in_repositories(resolution, dependency) };
		if (need.package)
			queue_dependencies(queue, need.package);
		g_array_append_val(needs, need);
	}
	return needs;
}

static json_t *list_unsatisfied(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	Resolution *resolution = data;

	if (!start(resolution, error))
		return NULL;
	g_autoptr(GArray) needs = list_needs(resolution, resolution->given);
	json_t *unsatisfied = json_array();
	for (guint i = 0; i < needs->len; i++) {
		const Need *need = &g_array_index(needs, Need, i);
		if (!need->package)
			json_array_append_new(unsatisfied, document_new_string(need->dependency));
	}
	return unsatisfied;
}

GStrv resolve_unsatisfied(const Repositories *repositories, const char *const *names, GError **error)
{
	g_autoptr(json_t) unsatisfied =
		relay_call(list_unsatisfied, &(Resolution){ repositories, names }, NULL, error);

	return unsatisfied ? document_strings(unsatisfied) : NULL;
}

static json_t *list_outside_stage0(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	Resolution *resolution = data;
	alpm_list_t *others = NULL;

	if (!start(resolution, error))
		return NULL;
	for (alpm_list_t *item = alpm_get_syncdbs(resolution->handle); item; item = item->next)
		if (!g_str_equal(alpm_db_get_name(item->data), STAGE0_REPOSITORY))
			others = alpm_list_add(others, item->data);
	json_t *found = json_array();
	for (const char *const *name = resolution->names; *name; name++)
		if (alpm_find_satisfier(resolution->given, *name) ||
		    (others && alpm_find_dbs_satisfier(resolution->handle, others, *name)))
			json_array_append_new(found, document_new_string(*name));
	return found;
}

GStrv resolve_outside_stage0(const Repositories *repositories, const char *const *names, GError **error)
{
	g_autoptr(json_t) found =
		relay_call(list_outside_stage0, &(Resolution){ repositories, names }, NULL, error);

	return found ? document_strings(found) : NULL;
}

static void describe_missing(const Resolution *resolution, const char *dependency, GString *missing)
{
	alpm_depend_t *parsed = alpm_dep_from_string(dependency);
	alpm_pkg_t *other = alpm_find_satisfier(alpm_trans_get_add(resolution->handle), parsed->name);

	if (!other)
		other = find_in_repositories(resolution, parsed->name);
	g_string_append_printf(missing, "%s%s", missing->len ? ", " : "", dependency);
	if (other)
		g_string_append_printf(missing, " (there is only %s %s)", alpm_pkg_get_name(other),
				       alpm_pkg_get_version(other));
	alpm_dep_free(parsed);
}

static bool is_namesake(alpm_pkg_t *package, const char *dependency)
{
	g_autofree char *name = dependency_name(dependency);

	return package && g_str_equal(alpm_pkg_get_name(package), name);
}

/* Adds what satisfies a dependency, unless a target does already. With `by_name`, only its namesake. */
static bool add_target(const Resolution *resolution, const char *dependency, bool by_name)
{
	alpm_list_t *targets = alpm_trans_get_add(resolution->handle);

	if (alpm_find_satisfier(targets, dependency))
		return true;
	alpm_pkg_t *package = find_in_repositories(resolution, dependency);
	if (!package || alpm_pkg_find(targets, alpm_pkg_get_name(package)) ||
	    (by_name && !is_namesake(package, dependency)))
		return false;
	return alpm_add_pkg(resolution->handle, package) == 0;
}

static bool is_own(alpm_pkg_t *package)
{
	return package && g_str_equal(alpm_db_get_name(alpm_pkg_get_db(package)), LOCAL_REPOSITORY);
}

/* For what the targets pull in, libalpm would take a namesake from any repository before a provider of the
 * user's own. So that one becomes a target, unless a package that is needed by name provides the same. */
static void add_own_providers(const Resolution *resolution)
{
	if (!json_array_size(resolution->repositories->source->repository))
		return;
	g_autoptr(GArray) needs = list_needs(resolution, alpm_trans_get_add(resolution->handle));
	alpm_list_t *named = NULL;

	for (guint i = 0; i < needs->len; i++) {
		const Need *need = &g_array_index(needs, Need, i);
		if (is_namesake(need->package, need->dependency))
			named = alpm_list_add(named, need->package);
	}
	for (guint i = 0; i < needs->len; i++) {
		const Need *need = &g_array_index(needs, Need, i);
		if (is_own(need->package) && !alpm_find_satisfier(named, need->dependency))
			add_target(resolution, need->dependency, false);
	}
}

static bool add_targets(const Resolution *resolution, GError **error)
{
	g_autoptr(GString) missing = g_string_new(NULL);

	for (alpm_list_t *item = resolution->given; item; item = item->next)
		if (alpm_add_pkg(resolution->handle, item->data) != 0)
			return error_set(error, ERROR_INPUT,
					 "-I names the package %s twice\nKeep one of the files.",
					 alpm_pkg_get_name(item->data));
	/* A provider that is asked for by name must win over the default one, wherever it is listed. */
	for (const char *const *name = resolution->names; *name; name++)
		add_target(resolution, *name, true);
	for (const char *const *name = resolution->names; *name; name++)
		if (!add_target(resolution, *name, false))
			describe_missing(resolution, *name, missing);
	add_own_providers(resolution);
	return !missing->len || error_set(error, ERROR_FAILED | CAUSE_NOT_OFFERED,
					  "nothing provides %s for %s\nBuild what is missing first, and pass "
					  "it with -I or --local-repo.",
					  missing->str, resolution->repositories->source->profile->name);
}

/* libalpm checks the architecture of its targets only, not of what they pull in. */
static bool check_package(const Resolution *resolution, Package package, GError **error)
{
	const Profile *profile = resolution->repositories->source->profile;
	const char *arch = package.arch;
	bool is_given = g_str_equal(package.origin, INSTALL_ORIGIN);

	if (!g_str_equal(arch, "any") && !g_str_equal(arch, profile->arch))
		return error_set(
			error, is_given ? ERROR_INPUT : ERROR_FAILED,
			"%s is for %s, and the profile %s is for %s\nUse a package that was built for %s.",
			package.file, arch, profile->name, profile->arch, profile->arch);
	if (!digest_is_valid(package.sha256) || !file_name_is_plain(package.file))
		return error_set(error, ERROR_HOST,
				 "the repository '%s' lists %s without a valid SHA256SUM or file name\nMake "
				 "its database anew with repo-add.",
				 package.origin, package.name);
	return true;
}

static void add_names(json_t *entry, const char *key, alpm_list_t *dependencies)
{
	for (; dependencies; dependencies = dependencies->next)
		json_array_append_new(document_array(entry, key),
				      document_new_string(((alpm_depend_t *)dependencies->data)->name));
}

static json_t *describe_package(const Resolution *resolution, alpm_pkg_t *package)
{
	File given = file_from_json(g_hash_table_lookup(resolution->entries, package));
	Package entry = {
		.document = json_object(),
		.name = alpm_pkg_get_name(package),
		.version = alpm_pkg_get_version(package),
		.arch = alpm_pkg_get_arch(package),
		.file = given.document ? given.name : alpm_pkg_get_filename(package),
		.sha256 = given.document ? given.sha256 : alpm_pkg_get_sha256sum(package),
		.size = alpm_pkg_get_size(package),
		.installed_size = alpm_pkg_get_isize(package),
		.origin = given.document ? INSTALL_ORIGIN : alpm_db_get_name(alpm_pkg_get_db(package)),
		.signature = alpm_pkg_get_base64_sig(package),
	};

	package_store(&entry);
	/* A converted package has its relations in the repository's database only, not in the root's. */
	if (g_str_equal(entry.origin, STAGE0_REPOSITORY)) {
		add_names(entry.document, "depends", alpm_pkg_get_depends(package));
		add_names(entry.document, "provides", alpm_pkg_get_provides(package));
	}
	return entry.document;
}

static json_t *list_packages(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	Resolution *resolution = data;
	g_autoptr(json_t) packages = json_array();
	alpm_list_t *details = NULL;

	if (!start(resolution, error))
		return NULL;
	if (alpm_trans_init(resolution->handle, ALPM_TRANS_FLAG_NOLOCK) != 0 ||
	    !add_targets(resolution, error) || alpm_trans_prepare(resolution->handle, &details) != 0) {
		if (!*error)
			handle_transaction_error(resolution->handle, details, error);
		return NULL;
	}
	for (alpm_list_t *item = alpm_trans_get_add(resolution->handle); item; item = item->next) {
		json_t *package = describe_package(resolution, item->data);
		json_array_append_new(packages, package);
		if (!check_package(resolution, package_from_json(package), error))
			return NULL;
	}
	return g_steal_pointer(&packages);
}

/* NULL if the answer is not worth keeping. */
static char *memo_path(const Resolution *resolution)
{
	const Repositories *repositories = resolution->repositories;
	g_autoptr(json_t) key = json_pack("[s s s O? o]", PKGFERRY_VERSION, alpm_version(),
					  repositories->source->profile->arch, repositories->source->install,
					  document_new_strings(resolution->names));
	int64_t size = 0;

	packages_each(package, resolution->preferred)
		json_array_append_new(key, json_string(package.name));
	document_each(repository, repositories->list) {
		g_autofree char *database = repositories_database(repositories, repository_name(repository));
		g_autofree char *sha256 = digest_of_file(database, NULL);
		json_array_append_new(key, json_pack("[s s?]", repository_name(repository), sha256));
		size += file_size(database);
	}
	g_autofree char *digest = document_digest(key);
	return size < MEMO_THRESHOLD ? NULL : paths_cache("resolved", digest, NULL);
}

json_t *resolve_packages(const Repositories *repositories, const char *const *names, const json_t *preferred,
			 GError **error)
{
	Resolution resolution = { repositories, names, preferred };
	g_autofree char *memo = memo_path(&resolution);
	g_autofree char *folder = paths_cache("resolved", NULL);
	json_t *packages = memo ? document_load(memo, RECORD_SIZE_LIMIT, NULL) : NULL;

	if (json_array_size(packages))
		return packages;
	json_decref(packages);
	packages = relay_call(list_packages, &resolution, NULL, error);
	if (packages && memo && folder_make(folder, NULL))
		document_save(packages, memo, NULL);
	return packages;
}
