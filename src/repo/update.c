#include "repo/update.h"

#include <alpm.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/lock.h"
#include "repo/ledger.h"
#include "repo/listing.h"
#include "repo/signing.h"
#include "repo/switch.h"

#define OUR_CLAIM "pkgferry\n"
#define DATABASES "databases" /* in the scratch folder */

enum {
	REPO_ADD_PATIENCE = 60, /* seconds */
	ABANDONED_SECONDS = 24 * 60 * 60,
};

int repo_lock(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_LOCK, NULL);

	return lock_take(path, LOCK_EXCLUSIVE, "the local repository", NULL, error);
}

bool repo_notes_save(const char *folder, json_t *notes, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_NOTES, NULL);

	document_set_integer(notes, "format", LOCAL_REPO_FORMAT);
	return document_save(notes, path, error);
}

/* Also removes what killed drivers have left. */
static Scratch *make_scratch(const char *folder, GError **error)
{
	g_autofree char *parent = g_build_filename(folder, ".pkgferry-incoming", NULL);
	g_auto(GStrv) names = folder_list(parent);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(parent, *name, NULL);
		struct stat status;

		if (lstat(path, &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_SECONDS)
			folder_remove(path, NULL);
	}
	return scratch_new(parent, error);
}

Update *update_new(const char *folder, const char *key, GError **error)
{
	Update update = { folder, key, .scratch = make_scratch(folder, error), .lock = -1 };

	if (!update.scratch)
		return NULL;
	update.entries = g_ptr_array_new_with_free_func((GDestroyNotify)repo_entry_free);
	update.removed = g_hash_table_new(g_str_hash, g_str_equal);
	return g_memdup2(&update, sizeof(update));
}

void update_free(Update *update)
{
	if (update->claim)
		unlink(update->claim);
	fd_close(&update->lock);
	scratch_remove(update->scratch);
	g_hash_table_unref(update->removed);
	g_clear_pointer(&update->listed, g_ptr_array_unref);
	g_ptr_array_unref(update->entries);
	g_free(update->claim);
	g_free(update->database);
	g_free(update);
}

static bool stage_signature(const Update *update, const char *file, const char *copy, GError **error)
{
	g_autofree char *from = signature_path(file);
	g_autofree char *to = signature_path(copy);

	if ((update->key || update->keeps_signatures) && signature_exists(file) &&
	    !(file_copy(from, to, 0644, error) && file_sync(to, error)))
		return false;
	return !update->key || signing_ensure(copy, update->key, error);
}

const RepoEntry *update_stage(Update *update, const char *file, GError **error)
{
	g_autofree char *name = g_path_get_basename(file);
	g_autofree char *copy = g_build_filename(update->scratch, name, NULL);

	if (*name == '.' || !strstr(name, ".pkg.tar") || g_str_has_suffix(name, ".sig")) {
		error_set(error, ERROR_INPUT, "%s is not named like a package", file);
		return NULL;
	}
	if (!file_copy(file, copy, 0644, error) || !file_sync(copy, error))
		return NULL;

	g_autofree char *sha256 = digest_of_file(copy, error);
	RepoEntry *entry = sha256 ? repo_entry_read(copy, name, sha256, true, error) : NULL;
	if (!entry)
		return NULL;
	g_ptr_array_add(update->entries, entry);
	if (!strchr(entry->package->version, '-'))
		error_set(error, ERROR_INPUT, "%s is not a package: its version has no pkgrel", file);
	else if (!g_hash_table_add(update->removed, entry->package->name))
		error_set(error, ERROR_INPUT, "%s comes twice\nGive only one file of each package.",
			  entry->package->name);
	else if (stage_signature(update, file, copy, error))
		return entry;
	return NULL;
}

/* repo-add's lock is a file that exists. Since we hold our own lock, one with our name in it is stale. */
static bool claim_from_repo_add(const Update *update, const char *path, GError **error)
{
	g_autofree char *ours = g_build_filename(update->scratch, "claim", NULL);

	if (!file_write(ours, OUR_CLAIM, -1, 0644, error))
		return false;
	/* A file system without hard links goes without. */
	for (int tenths = 0; link(ours, path) < 0 && errno == EEXIST; tenths++) {
		g_autofree char *holder = file_read(path, 64, NULL, NULL);

		if (g_strcmp0(holder, OUR_CLAIM) == 0)
			break;
		if (tenths == REPO_ADD_PATIENCE * 10)
			return error_set(error, ERROR_HOST,
					 "repo-add holds %s\nRemove that file if no repo-add is running.",
					 path);
		g_usleep(G_USEC_PER_SEC / 10);
	}
	return true;
}

bool update_lock(Update *update, GError **error)
{
	update->lock = repo_lock(update->folder, error);
	if (update->lock < 0 ||
	    (!update->database && !(update->database = repo_db_locate(update->folder, error))))
		return false;

	g_autofree char *claim = g_strconcat(update->database, ".lck", NULL);
	if (!claim_from_repo_add(update, claim, error))
		return false;
	update->claim = g_steal_pointer(&claim);
	update->listed = listing_read(update->folder, error);
	return update->listed;
}

static bool comes_signed(const Update *update, const RepoPackage *package)
{
	g_autofree char *staged = g_build_filename(update->scratch, package->filename, NULL);

	return signature_exists(staged);
}

static bool displace(const Update *update, const RepoPackage *listed, GError **error)
{
	g_autofree char *path = repo_package_path(listed);
	g_autoptr(json_t) ledger = json_object();

	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;

		if ((!g_str_equal(package->name, listed->name) &&
		     !g_str_equal(package->base, listed->base)) ||
		    !signature_exists(path))
			continue;
		if (!comes_signed(update, package))
			return local_repo_refuse_unsigned_successor(path, error);
		if (alpm_pkg_vercmp(package->version, listed->version) < 0)
			return error_set(error, ERROR_INPUT,
					 "%s is signed, and the older %s does not take its place\n"
					 "pacman would not follow. Raise the recipe's version or its epoch.",
					 path, package->version);
	}
	/* Its file may be replaced, and what it had tells which libraries are dropped. */
	if (!ledger_has(listed))
		ledger_line(ledger, listed);

	return true;
}

bool update_sign_rest(Update *update, const json_t *spared, GError **error)
{
	for (guint i = 0; update->key && i < update->listed->len; i++) {
		const RepoPackage *package = update->listed->pdata[i];
		g_autofree char *path = repo_package_path(package);

		if (json_object_get(spared, package->base) ||
		    g_hash_table_contains(update->removed, package->name) || signature_exists(path) ||
		    !file_exists(path))
			continue;
		g_autofree char *found = digest_of_file(path, error);
		if (found && !g_str_equal(found, package->sha256))
			return error_set(error, ERROR_HOST,
					 "%s is not the file that the database lists, and is not signed\n"
					 "Remove it and build %s again, or run repo-add on it.",
					 path, package->base);
		if (!found || !signing_ensure(path, update->key, error))
			return false;
	}
	return true;
}

static bool spares_signed_files(const Update *update, GError **error)
{
	g_autoptr(json_t) departures = departures_load(update->folder, error);

	for (guint i = 0; departures && i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;
		g_autofree char *path = g_build_filename(update->folder, package->filename, NULL);
		g_autofree char *found = signature_exists(path) ? digest_of_file(path, NULL) : NULL;
		const char *known =
			found ?: document_string(departures_pruned(departures), package->filename);

		if (known && !(comes_signed(update, package) && g_str_equal(known, package->sha256)))
			return error_set(
				error, ERROR_INPUT,
				"%s %s signed, and is never replaced\nBuild again with --sign, which gives "
				"the next pkgrel.",
				path, found ? "is" : "was");
	}
	return departures;
}

/* pacman fetches a database again only if its time, in whole seconds, is later than that of its copy. */
static void date_after(const char *path, const char *earlier)
{
	struct stat old;

	if (stat(earlier, &old) == 0 && old.st_mtime >= time(NULL)) {
		const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = old.st_mtime + 1 } };
		utimensat(AT_FDCWD, path, times, 0);
	}
}

static bool stage_archive(const Update *update, const char *kind, GError **error)
{
	g_autofree char *current = repo_db_sibling(update->database, kind);
	g_autofree char *staged = g_build_filename(update->scratch, DATABASES, strrchr(current, '/'), NULL);

	if (!repo_db_rewrite(current, staged, update->removed, update->entries, g_str_equal(kind, "files"),
			     error))
		return false;
	date_after(staged, current);
	return file_sync(staged, error) && (!update->key || signing_ensure(staged, update->key, error));
}

bool update_prepare(Update *update, GError **error)
{
	g_autofree char *databases = g_build_filename(update->scratch, DATABASES, NULL);

	if ((!update->key && !local_repo_refuse_unsigned(update->folder, error)) ||
	    !spares_signed_files(update, error))
		return false;
	for (guint i = 0; i < update->listed->len; i++) {
		const RepoPackage *listed = update->listed->pdata[i];

		if (g_hash_table_contains(update->removed, listed->name) && !displace(update, listed, error))
			return false;
	}
	return folder_make(databases, error) && stage_archive(update, "db", error) &&
	       stage_archive(update, "files", error);
}

static bool place_package(const Update *update, const RepoEntry *entry, GError **error)
{
	g_autofree char *staged = g_build_filename(update->scratch, entry->package->filename, NULL);
	g_autofree char *path = g_build_filename(update->folder, entry->package->filename, NULL);
	g_autofree char *staged_signature = signature_path(staged);
	g_autofree char *signature = signature_path(path);
	bool is_signed = signature_exists(staged);

	ledger_append(update->folder, entry->libraries);
	/* A signed file that is there has this content, and a reader may be halfway through it. */
	if (signature_exists(path) && file_exists(path) && signature_verify(path) != SIGNATURE_BAD)
		return true;
	if (!is_signed)
		unlink(signature);
	return file_rename(staged, path, error) &&
	       (!is_signed || file_rename(staged_signature, signature, error));
}

bool update_commit(Update *update, GError **error)
{
	g_autofree char *databases = g_build_filename(update->scratch, DATABASES, NULL);

	for (guint i = 0; i < update->entries->len; i++)
		if (!place_package(update, update->entries->pdata[i], error))
			return false;
	return file_sync(update->folder, error) &&
	       switch_databases(update->database, databases, update->key, error);
}
