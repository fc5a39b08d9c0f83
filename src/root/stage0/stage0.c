/* A repository is a folder named by all that decides its content. Its manifest is written last, and a
 * job that finds it, and its packages in the store, takes no lock and runs no program. */
#include "root/stage0/stage0.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/settings.h"
#include "model/items.h"
#include "recipe/dependency.h"
#include "root/stage0/steps.h"
#include "root/stage0/versions.h"
#include "store/errands.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	MANIFEST_SIZE_LIMIT = 16 * 1024 * 1024,
	DEFAULT_REFRESH_SECONDS = 24 * 60 * 60,
	RETRY_SECONDS = 5 * 60,
	UNUSED_SECONDS = 7 * 24 * 60 * 60,
};

#define DATABASE_NAME STAGE0_REPOSITORY ".db"
#define MANIFEST_NAME "manifest.json"

typedef struct {
	const Profile *profile;
	const char *const *names;
	const char *folder; /* of the lists */
	Reporter *reporter;
	bool is_complete;
} Request;

/* Sorted, and each once. libalpm checks the versions. */
static GStrv list_wishes(const char *const *dependencies)
{
	g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
	unsigned count;

	for (; *dependencies; dependencies++) {
		g_autofree char *name = stage0_wish(*dependencies);
		if (!g_hash_table_contains(set, name))
			g_hash_table_add(set, g_steal_pointer(&name));
	}
	GStrv names = (GStrv)g_hash_table_get_keys_as_array(set, &count);
	qsort(names, count, sizeof(*names), strings_compare);
	return names;
}

/* In seconds. A file that is missing, or from the future, is as old as can be. */
static int64_t age_of(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	struct stat status;

	if (stat(path, &status) < 0 || status.st_mtime > time(NULL) + 60)
		return INT64_MAX;
	return MAX(time(NULL) - status.st_mtime, 0);
}

static bool lists_are_due(const Request *request)
{
	const char *setting = profile_get(request->profile, "stage0", "Refresh");
	g_autofree char *lists = apt_lists_digest(request->folder);
	gint64 limit = DEFAULT_REFRESH_SECONDS;

	if (apt_is_offline(request->profile))
		return !lists;
	if (setting)
		settings_parse_duration(setting, &limit);
	/* A mirror that is down should not cost every job its time-outs. */
	return !lists || (age_of(request->folder, "sources.list") >= limit &&
			  age_of(request->folder, "unreachable") >= MIN(limit, RETRY_SECONDS));
}

/* NULL if there are no lists. */
static char *repository_folder(const Request *request)
{
	g_autofree char *lists = apt_lists_digest(request->folder);
	g_autofree char *profile = document_digest(request->profile->document);
	g_autoptr(Digest) digest = digest_new();

	if (!lists)
		return NULL;
	for (const char *const *field = STRINGS(PKGFERRY_VERSION, STAGE0_PACKAGE_FORMAT, lists, profile);
	     *field; field++)
		digest_add_field(digest, *field);
	if (request->is_complete)
		digest_add_field(digest, "complete root");
	for (const char *const *name = request->names; *name; name++)
		digest_add_field(digest, *name);
	g_autofree char *key = digest_hex(digest);
	return g_build_filename(request->folder, "repositories", key, NULL);
}

/* The database, if it and all its packages are in order. */
static char *find_repository(const Request *request)
{
	g_autofree char *folder = repository_folder(request);

	if (!folder)
		return NULL;
	g_autofree char *path = g_build_filename(folder, MANIFEST_NAME, NULL);
	g_autofree char *database = g_build_filename(folder, DATABASE_NAME, NULL);
	g_autoptr(json_t) manifest = document_load(path, MANIFEST_SIZE_LIMIT, NULL);
	g_autofree char *found = digest_of_file(database, NULL);
	if (!found || !json_object_get(manifest, "rivals") ||
	    !g_str_equal(found, document_text(manifest, "database")))
		return NULL;
	g_auto(GStrv) packages = document_strings(json_object_get(manifest, "packages"));
	for (char **sha256 = packages; *sha256; sha256++)
		if (!digest_is_valid(*sha256) || !store_has_sealed(*sha256))
			return NULL;
	utimensat(AT_FDCWD, folder, NULL, 0);
	return g_steal_pointer(&database);
}

static json_t *list_rivals(const Stage0Source *source, const GPtrArray *packages)
{
	json_t *all = json_pack("{s[s]}", STAGE0_FILESYSTEM, "filesystem");

	for (unsigned i = 0; i < packages->len; i++) {
		const DebianPackage *debian = ((Stage0Package *)packages->pdata[i])->debian;
		g_auto(GStrv) rivals =
			debian ? stage0_names_rivals(stage0_source_names(source), debian) : NULL;
		for (char **name = rivals; name && *name; name++)
			json_array_append_new(document_array(all, debian->name), json_string(*name));
	}
	return all;
}

json_t *stage0_rivals(const char *database)
{
	g_autofree char *folder = g_path_get_dirname(database);
	g_autofree char *path = g_build_filename(folder, MANIFEST_NAME, NULL);
	g_autoptr(json_t) manifest = document_load(path, MANIFEST_SIZE_LIMIT, NULL);

	return json_incref(json_object_get(manifest, "rivals"));
}

static char *write_repository(const Request *request, const Stage0Source *source, const GPtrArray *packages,
			      GError **error)
{
	g_autofree char *folder = repository_folder(request);

	if (!folder) {
		error_set(error, ERROR_HOST,
			  "the mirror has no packages for the profile '%s'\n"
			  "Check Suite, Components and Architecture in its [stage0] section.",
			  request->profile->name);
		return NULL;
	}
	g_autofree char *database = g_build_filename(folder, DATABASE_NAME, NULL);
	g_autofree char *path = g_build_filename(folder, MANIFEST_NAME, NULL);
	g_autofree char *unfinished = g_strconcat(database, ".new", NULL);
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)repo_package_free);
	g_autoptr(json_t) digests = json_array();

	for (unsigned i = 0; i < packages->len; i++) {
		const Stage0Package *package = packages->pdata[i];
		RepoPackage *entry = stage0_package_entry(package);
		if (!entry) {
			error_set(error, ERROR_HOST, "pacman cannot take the name or version of %s %s",
				  package->name, package->version);
			return NULL;
		}
		g_ptr_array_add(entries, entry);
		json_array_append_new(digests, json_string(entry->sha256));
	}
	if (!folder_make(folder, error) || !repo_db_write(entries, unfinished, error))
		return NULL;
	g_autofree char *sha256 = digest_of_file(unfinished, error);
	g_autoptr(json_t) manifest = json_pack("{ss sO so}", "database", sha256, "packages", digests,
					       "rivals", list_rivals(source, packages));
	if (!sha256 || !file_rename(unfinished, database, error) || !document_save(manifest, path, error))
		return NULL;
	return g_steal_pointer(&database);
}

static char *make_repository(const Request *request, const Stage0Rules *rules, Apt *apt, GError **error)
{
	char *database = find_repository(request);

	if (database)
		return database;
	g_autoptr(DebianIndex) index = apt_read_index(apt, error);
	Stage0Source source = {
		request->profile, rules, apt, index, request->reporter, request->is_complete
	};
	g_autoptr(GPtrArray) packages = index ? stage0_choose(&source, request->names, error) : NULL;
	if (!packages || !stage0_make(&source, packages, error))
		return NULL;
	stage0_provide_sonames(packages, request->profile->machine->is_64_bit ? 64 : 32);
	return write_repository(request, &source, packages, error);
}

static void remove_unused_repositories(const Request *request)
{
	g_autofree char *parent = g_build_filename(request->folder, "repositories", NULL);
	g_auto(GStrv) names = folder_list(parent);

	for (char **name = names; *name; name++) {
		g_autofree char *folder = g_build_filename(parent, *name, NULL);
		if (age_of(parent, *name) > UNUSED_SECONDS)
			folder_remove(folder, NULL);
	}
}

static bool refresh_lists(const Request *request, Apt *apt, GError **error)
{
	g_autoptr(GError) fault = NULL;

	reporter_step(request->reporter, "Fetching Debian's package lists for %s...", request->profile->arch);
	if (apt_update(apt, &fault)) {
		remove_unused_repositories(request);
		return true;
	}
	g_autofree char *lists = apt_lists_digest(request->folder);
	if (!lists)
		return error_set(error, ERROR_HOST | error_cause(fault), "%s", fault->message);
	g_autofree char *mark = g_build_filename(request->folder, "unreachable", NULL);
	reporter_warn(request->reporter, "going on with the old lists: %s", fault->message);
	return file_write(mark, fault->message, -1, 0600, error);
}

static bool has_all(const json_t *result, const char *const *names)
{
	g_auto(GStrv) served = document_strings(errand_names(result));

	while (*names && g_strv_contains((const char *const *)served, *names))
		names++;
	return !*names;
}

/* A job may turn out to need fewer names than were gathered for it. */
static json_t *find_answer(const Request *request)
{
	json_t *best = NULL, *result;
	const char *key;

	json_object_foreach(errands_current()->answers, key, result)
		if (g_str_equal(errand_arch(result), request->profile->arch) &&
		    (!best || json_array_size(errand_names(result)) < json_array_size(errand_names(best))) &&
		    has_all(result, request->names) && errands_result_is_whole(result))
			best = result;
	return json_incref(best);
}

static json_t *ask_about(ErrandKind kind, const Request *request, bool refresh, GError **error)
{
	json_t *item = json_object();

	errand_names_set(item, document_new_strings(request->names));
	errand_is_complete_set(item, request->is_complete);
	return errands_ask_one(kind, request->profile->arch, item, refresh, error);
}

static char *provide_by_errand(const Request *request, bool refresh, GError **error)
{
	g_autoptr(json_t) result = (refresh || request->is_complete ? NULL : find_answer(request))
					   ?: ask_about(ERRAND_STAGE0, request, refresh, error);

	if (!result)
		return NULL;
	g_autofree char *key = document_digest(errand_files(result));
	g_autofree char *folder = paths_cache("stage0-sent", key, NULL);
	g_autofree char *parent = g_path_get_dirname(folder);
	if (utimensat(AT_FDCWD, folder, NULL, 0) < 0) {
		g_autoptr(Scratch) scratch = folder_make(parent, error) ? store_scratch(error) : NULL;
		if (!scratch || !tree_write(errand_files(result), scratch, -1, -1, error) ||
		    !folder_sync_all(scratch, error))
			return NULL;
		/* This fails if another job was quicker. */
		file_rename(scratch, folder, NULL);
	}
	return g_build_filename(folder, DATABASE_NAME, NULL);
}

static char *provide(const Profile *profile, const char *const *dependencies, bool is_complete, bool refresh,
		     Reporter *reporter, GError **error)
{
	g_auto(GStrv) names = list_wishes(dependencies);
	g_autofree char *folder = apt_folder(profile);
	const Request request = { profile, (const char *const *)names, folder, reporter, is_complete };

	if (errands_current())
		return provide_by_errand(&request, refresh, error);
	char *database = refresh || lists_are_due(&request) ? NULL : find_repository(&request);

	if (database)
		return database;
	g_autoptr(Stage0Rules) rules = stage0_rules_load(profile, error);
	g_autoptr(Apt) apt = rules ? apt_open(profile, reporter, error) : NULL;
	if (!apt || ((refresh || lists_are_due(&request)) && !refresh_lists(&request, apt, error)))
		return NULL;

	g_autoptr(GError) fault = NULL;
	database = make_repository(&request, rules, apt, &fault);
	if (database)
		return database;
	if (error_cause(fault) != CAUSE_STALE_LISTS) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return NULL;
	}
	reporter_note(reporter, "The mirror lacks a package that the lists name");
	return refresh_lists(&request, apt, error) ? make_repository(&request, rules, apt, error) : NULL;
}

char *stage0_provide(const Profile *profile, const char *const *dependencies, bool refresh,
		     Reporter *reporter, GError **error)
{
	return provide(profile, dependencies, false, refresh, reporter, error);
}

char *stage0_provide_packages(const Profile *profile, const json_t *packages, Reporter *reporter,
			      GError **error)
{
	g_autofree const char **names = g_new0(const char *, json_array_size(packages) + 1);

	packages_each(package, packages)
		names[package_index] = package.name;
	return provide(profile, names, true, false, reporter, error);
}

json_t *stage0_offers(const Profile *profile, const char *const *dependencies, GError **error)
{
	if (errands_current()) {
		g_autoptr(json_t) result =
			ask_about(ERRAND_OFFERS, &(Request){ profile, dependencies }, false, error);
		return json_incref(errand_offers(result));
	}
	g_autofree char *folder = apt_folder(profile);
	const Request request = { profile, dependencies, folder };
	g_autoptr(Stage0Rules) rules = stage0_rules_load(profile, error);
	g_autoptr(Apt) apt = rules ? apt_open(profile, NULL, error) : NULL;

	if (!apt || (lists_are_due(&request) && !refresh_lists(&request, apt, error)))
		return NULL;

	g_autoptr(DebianIndex) index = apt_read_index(apt, error);
	return index ? stage0_list_offers(&(Stage0Source){ profile, rules, apt, index }, request.names)
		     : NULL;
}

json_t *stage0_explain(const Profile *profile, const char *const *dependencies)
{
	if (*dependencies && errands_current()) {
		g_autoptr(json_t) result =
			ask_about(ERRAND_EXPLAIN, &(Request){ profile, dependencies }, false, NULL);
		return json_incref(errand_reasons(result)) ?: json_object();
	}
	g_autoptr(Stage0Rules) rules = *dependencies ? stage0_rules_load(profile, NULL) : NULL;
	g_autoptr(Apt) apt = rules ? apt_open(profile, NULL, NULL) : NULL;
	g_autoptr(DebianIndex) index = apt ? apt_read_index(apt, NULL) : NULL;
	json_t *reasons = json_object();

	for (; index && *dependencies; dependencies++) {
		g_autofree char *name = dependency_name(*dependencies);
		g_autofree char *reason =
			stage0_names_explain((Stage0Names){ rules, index }, name, profile->arch);
		if (reason)
			document_set_string(reasons, name, reason);
	}
	return reasons;
}
