/* Repository databases: one shared, locked download, and a private copy for each resolution. */
#include "root/alpm/alpm.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "model/items.h"
#include "repo/database.h"
#include "store/certificates.h"
#include "store/download.h"
#include "store/errands.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	DETOUR_SECONDS = 10 * 60
};

typedef struct {
	const json_t *repository;
	const char *keyring;
	const char *folder;
	bool refresh, is_offline;
} Update;

static char *database_path(const char *folder, const char *name, const char *suffix)
{
	return g_strconcat(folder, "/sync/", name, ".db", suffix, NULL);
}

/* If-Modified-Since counts whole seconds, so it cannot be trusted for a file fetched as soon as it was made.
 */
static bool may_have_changed_unseen(const char *database)
{
	struct stat status;

	return stat(database, &status) < 0 || status.st_ctime - status.st_mtime < 2;
}

G_GNUC_PRINTF(3, 0)
static void keep_first_error(void *context, alpm_loglevel_t level, const char *format, va_list arguments)
{
	char **complaint = context;

	if (level == ALPM_LOG_ERROR && !*complaint)
		*complaint = g_strchomp(g_strdup_vprintf(format, arguments));
}

static bool fetch_file(const char *url, const char *folder, char **complaint)
{
	g_autofree char *name = g_path_get_basename(url);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *partial = g_strconcat(path, ".part", NULL);
	g_autofree char *alias = g_strconcat("database ", url, NULL);
	Download download = { name, (GStrv)STRINGS(url), .is_hasty = true, .alias = alias,
			      .revalidate = true };
	g_autoptr(GError) fault = NULL;
	g_autofree char *stored =
		download_all(&download, 1, NULL, &fault) ? store_path(download.sha256) : NULL;
	unlink(partial);
	if (stored && file_copy(stored, partial, 0644, &fault) && file_rename(partial, path, &fault))
		return true;
	if (g_str_has_suffix(name, ".sig"))
		unlink(path);
	else if (!*complaint)
		*complaint = g_strndup(fault->message, error_summary_length(fault->message));
	return false;
}

/* libalpm's own downloads cannot be told where the certificates are. `context` takes the first complaint. */
static int fetch_for_libalpm(void *context, const char *url, const char *folder, int force G_GNUC_UNUSED)
{
	g_autofree char *signature = g_strconcat(url, ".sig", NULL);

	if (!fetch_file(url, folder, context))
		return -1;
	/* libalpm 13 asks a callback for no signature. */
	if (!g_str_has_suffix(url, ".sig"))
		fetch_file(signature, folder, context);
	return 0;
}

/* An empty repository is valid, so it is the error that tells a damaged one. Reading a large one takes a
 * while, so that is done once for the same bytes. */
static bool is_readable(alpm_handle_t *handle, alpm_db_t *database, const char *folder)
{
	g_autofree char *path = database_path(folder, alpm_db_get_name(database), "");
	g_autofree char *mark = g_strconcat(path, ".read", NULL);
	g_autofree char *sha256 = digest_of_file(path, NULL);
	g_autofree char *known = file_read(mark, PATH_MAX, NULL, NULL);

	if (sha256 && g_strcmp0(sha256, known) == 0)
		return true;
	if (!alpm_db_get_pkgcache(database) && alpm_errno(handle) != ALPM_ERR_OK)
		return false;
	file_write(mark, sha256 ?: "", -1, 0644, NULL);
	return true;
}

static bool update_from(const Update *update, const char *server, bool force, GError **error)
{
	const char *name = repository_name(update->repository);
	g_autofree char *sync = g_build_filename(update->folder, "sync", NULL);
	/* A download from nothing goes elsewhere, so that its failure leaves the old database to --offline.
	 */
	g_autofree char *folder = g_build_filename(update->folder, force ? "fresh" : NULL, NULL);
	g_autofree char *fetched = g_build_filename(folder, "sync", NULL);
	g_autofree char *stale_lock = g_build_filename(folder, "db.lck", NULL);
	g_autofree char *complaint = NULL;

	unlink(stale_lock);
	if (force && !(folder_remove(folder, error) && folder_make(folder, error)))
		return false;
	alpm_handle_t *handle = handle_open("/", folder, update->keyring, error);
	if (!handle)
		return false;
	alpm_db_t *database =
		alpm_register_syncdb(handle, name, handle_siglevel(repository_siglevel(update->repository)));
	alpm_option_set_logcb(handle, keep_first_error, &complaint);
	if (certificates_file() && g_str_has_prefix(server, "https:"))
		alpm_option_set_fetchcb(handle, fetch_for_libalpm, &complaint);
	bool ok = database && alpm_db_add_server(database, server) == 0 &&
		  alpm_db_update(handle, alpm_get_syncdbs(handle), force) >= 0 &&
		  alpm_db_get_valid(database) == 0 && is_readable(handle, database, folder);
	bool is_unreachable = alpm_errno(handle) == ALPM_ERR_LIBCURL ||
			      alpm_errno(handle) == ALPM_ERR_RETRIEVE ||
			      alpm_errno(handle) == ALPM_ERR_EXTERNAL_DOWNLOAD;
	if (!ok)
		error_set(error, (is_unreachable ? ERROR_LINK : ERROR_HOST) | error_cause_in(complaint),
			  "%s: %s", server, complaint ? complaint : alpm_strerror(alpm_errno(handle)));
	alpm_release(handle);
	return ok && (!force || (folder_remove(sync, error) && file_rename(fetched, sync, error)));
}

/* A server that has lately stood in for the first goes first, so that a stall does not cost every job. */
static GStrv order_servers(const Update *update, const char *detour)
{
	GStrv servers = document_strings(repository_servers(update->repository));
	struct stat status;

	if (update->is_offline)
		return offline_keep_allowed(servers);
	if (update->refresh || stat(detour, &status) < 0 || time(NULL) - status.st_mtime > DETOUR_SECONDS)
		return servers;
	g_autofree char *chosen = file_read(detour, PATH_MAX, NULL, NULL);
	for (char **server = servers; *server; server++)
		if (g_strcmp0(*server, chosen) == 0) {
			char *first = *servers;
			*servers = *server;
			*server = first;
		}
	return servers;
}

/* What is cached may be corrupt, so a server that did answer gets a second try without it. */
static bool update_cached(const Update *update, const char *server, GError **error)
{
	g_autofree char *database = database_path(update->folder, repository_name(update->repository), "");

	if (!update->refresh && !may_have_changed_unseen(database) && !g_str_has_prefix(server, "file:")) {
		if (update_from(update, server, false, error))
			return true;
		if (error_is(*error, ERROR_LINK))
			return false;
		g_clear_error(error);
	}
	return update_from(update, server, true, error);
}

static json_t *update_database(void *data, Reporter *reporter, GError **error)
{
	const Update *update = data;
	const char *name = repository_name(update->repository);
	g_autofree char *detour = g_build_filename(update->folder, "detour", NULL);
	g_auto(GStrv) servers = order_servers(update, detour);
	g_autoptr(GError) fault = NULL;

	if (update->is_offline && !*servers) {
		g_autofree char *database = database_path(update->folder, name, "");
		return file_exists(database) || offline_lacks(error, "database", "%s", name) ? json_true()
											     : NULL;
	}
	if (*servers && update_cached(update, *servers, &fault))
		return json_true();
	for (char **server = servers; *server && server[1]; server++) {
		reporter_warn(reporter, "%s; trying the next mirror", fault->message);
		g_clear_error(&fault);
		if (update_from(update, server[1], true, &fault)) {
			file_write(detour, server[1], -1, 0644, NULL);
			return json_true();
		}
	}
	error_set(error, ERROR_HOST | error_cause(fault),
		  "cannot get a valid database for the repository '%s': %s\n"
		  "Check the profile's servers, SigLevel and Keyring, and the host's network.",
		  name, fault ? fault->message : "it has no Server");
	return NULL;
}

static bool add_synced(Repositories *repositories, json_t *repository, bool refresh, GError **error)
{
	const char *name = repository_name(repository);
	Reporter *reporter = repositories->source->reporter;
	g_autofree char *key = document_digest(repository);
	g_autofree char *folder = paths_cache("sync", key, NULL);
	g_autofree char *lock_path = g_build_filename(folder, "lock", NULL);
	g_autofree char *what = g_strdup_printf("the database of %s", name);

	if (!file_name_is_plain(name))
		return error_set(error, ERROR_INPUT,
				 "'%s' cannot be a repository's name\nRename it in pacman.conf.", name);
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, what, reporter, error);
	if (lock < 0)
		return false;
	g_autoptr(json_t) updated = relay_call(update_database,
					       &(Update){ repository, repositories->keyring, folder, refresh,
							  repositories->source->profile->is_offline },
					       reporter, error);
	if (!updated)
		return false;
	for (const char *const *suffix = STRINGS("", ".sig"); *suffix; suffix++) {
		g_autofree char *shared = database_path(folder, name, *suffix);
		g_autofree char *own = database_path(repositories->folder, name, *suffix);
		if (file_exists(shared) && !file_copy(shared, own, 0644, error))
			return false;
	}
	json_array_append(repositories->list, repository);
	return true;
}

char *repositories_database(const Repositories *repositories, const char *name)
{
	return database_path(repositories->folder, name, "");
}

bool repositories_add(Repositories *repositories, const char *name, const char *database, GError **error)
{
	g_autofree char *own = database_path(repositories->folder, name, "");

	if (!file_exists(own))
		json_array_append_new(repositories->list, json_pack("{ss}", "name", name));
	return folder_remove(own, error) && file_copy(database, own, 0644, error);
}

static bool add_local(Repositories *repositories, GError **error)
{
	File entry = file_from_json(tree_find(repositories->source->repository, LOCAL_REPOSITORY_DATABASE));
	g_autofree char *database = entry.sha256 ? store_path(entry.sha256) : NULL;

	return !database || repositories_add(repositories, LOCAL_REPOSITORY, database, error);
}

static bool add_by_errand(Repositories *repositories, bool refresh, GError **error)
{
	const Profile *profile = repositories->source->profile;
	g_autoptr(json_t) result =
		errands_ask_one(ERRAND_DATABASES, profile->arch, json_object(), refresh, error);

	document_each(repository, result ? profile_repositories(profile->document) : NULL) {
		const char *name = repository_name(repository);
		g_autofree char *database =
			store_path(file_from_json(tree_find(errand_files(result), name)).sha256 ?: "");

		if (!repositories_add(repositories, name, database, error))
			return false;
	}
	return result != NULL;
}

Repositories *repositories_open(const RootSource *source, bool refresh, GError **error)
{
	g_autoptr(Repositories) repositories = g_new0(Repositories, 1);
	const json_t *configured = profile_repositories(source->profile->document);

	repositories->source = source;
	repositories->list = json_array();
	repositories->folder = store_scratch(error);
	if (!repositories->folder)
		return NULL;
	g_autofree char *sync = g_build_filename(repositories->folder, "sync", NULL);
	if (!folder_make(sync, error) || !add_local(repositories, error))
		return NULL;
	if (json_array_size(configured) && errands_current())
		return add_by_errand(repositories, refresh, error) ? g_steal_pointer(&repositories) : NULL;
	if (json_array_size(configured) && !(repositories->keyring = keyring_prepare(source->profile, error)))
		return NULL;
	g_autoptr(GError) lacking = NULL;
	document_each(repository, configured) {
		g_autoptr(GError) fault = NULL;
		if (add_synced(repositories, repository, refresh, &fault))
			continue;
		if (error_cause(fault) != CAUSE_OFFLINE) {
			g_propagate_error(error, g_steal_pointer(&fault));
			return NULL;
		}
		offline_lacks(&lacking, "database", "%s", repository_name(repository));
	}
	if (lacking) {
		g_propagate_error(error, g_steal_pointer(&lacking));
		return NULL;
	}
	return g_steal_pointer(&repositories);
}

void repositories_free(Repositories *repositories)
{
	g_clear_pointer(&repositories->folder, scratch_remove);
	g_free(repositories->keyring);
	json_decref(repositories->list);
	g_free(repositories);
}
