/* Changes a local repository. All is written in a scratch folder first, and then renamed into place. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "root/local_repo_db.h"

#define OUR_CLAIM "pkgferry\n"

enum {
	REPO_ADD_PATIENCE = 60, /* seconds */
	ABANDONED_SECONDS = 24 * 60 * 60,
};

typedef struct {
	const char *folder;
	const char *pkgbase;
	const char *scratch;
	GPtrArray *entries;
	const char *database;
} Update;

static int lock_for_writing(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_LOCK, NULL);

	return lock_take(path, LOCK_EXCLUSIVE, "the local repository", NULL, error);
}

static bool remember(const char *folder, const char *section, const char *pkgbase, json_t *value,
		     GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_NOTES, NULL);
	g_autoptr(json_t) notes = repo_notes_load(folder, error);

	if (!notes)
		return false;
	json_object_set(json_object_get(notes, section), pkgbase, value);
	return document_save(notes, path, error);
}

bool local_repo_note_usage(const char *folder, const char *pkgbase, json_t *usage, GError **error)
{
	g_auto(Fd) lock = lock_for_writing(folder, error);

	return lock >= 0 && remember(folder, "usage", pkgbase, usage, error);
}

char *local_repo_identity(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_NOTES, NULL);
	g_auto(Fd) lock = lock_for_writing(folder, error);
	g_autoptr(json_t) notes = lock >= 0 ? repo_notes_load(folder, error) : NULL;

	if (!notes)
		return NULL;
	if (!document_string(notes, "id")) {
		g_autofree char *id = g_uuid_string_random();

		document_set_string(notes, "id", id);
		if (!document_save(notes, path, error))
			return NULL;
	}
	return g_strdup(document_string(notes, "id"));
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

static bool sync_file(const char *path, GError **error)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);

	return fd >= 0 && (fsync(fd) == 0 || error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

/* One that is older than the package signs an earlier build of that name. */
static bool stage_signature(const char *file, const char *copy, GError **error)
{
	g_autofree char *from = g_strconcat(file, ".sig", NULL);
	g_autofree char *to = g_strconcat(copy, ".sig", NULL);
	struct stat package, signature;

	if (stat(file, &package) < 0 || stat(from, &signature) < 0 || signature.st_mtime < package.st_mtime)
		return true;
	return file_copy(from, to, 0644, error);
}

static bool stage_package(Update *update, const char *file, GError **error)
{
	g_autofree char *name = g_path_get_basename(file);
	g_autofree char *copy = g_build_filename(update->scratch, name, NULL);

	if (*name == '.' || !strstr(name, ".pkg.tar"))
		return error_set(error, ERROR_INPUT, "%s is not named like a package", file);
	if (!file_copy(file, copy, 0644, error) || !sync_file(copy, error) ||
	    !stage_signature(file, copy, error))
		return false;

	g_autofree char *sha256 = digest_of_file(copy, error);
	RepoEntry *entry = sha256 ? repo_entry_read(copy, name, sha256, true, error) : NULL;
	if (entry)
		g_ptr_array_add(update->entries, entry);
	return entry;
}

/* The database folders of the entries that make way. */
static GHashTable *find_replaced(const Update *update, const json_t *names, GError **error)
{
	g_autoptr(GPtrArray) listed = repo_db_read(update->database, error);

	if (!listed)
		return NULL;

	GHashTable *replaced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; i < listed->len; i++) {
		const RepoPackage *package = listed->pdata[i];

		if (g_str_equal(package->base, update->pkgbase) || json_object_get(names, package->name))
			g_hash_table_add(replaced, g_strconcat(package->name, "-", package->version, NULL));
	}
	return replaced;
}

/* NAME.db.tar.gz with `kind` in place of "db". */
static char *archive_path(const Update *update, const char *kind)
{
	const char *suffix = g_strrstr(update->database, ".db.tar");

	return g_strdup_printf("%.*s.%s%s", (int)(suffix - update->database), update->database, kind,
			       suffix + strlen(".db"));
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

static bool stage_archive(const Update *update, const char *kind, GHashTable *replaced, GError **error)
{
	g_autofree char *current = archive_path(update, kind);
	g_autofree char *staged = g_build_filename(update->scratch, kind, NULL);

	if (!repo_db_rewrite(current, staged, replaced, update->entries, g_str_equal(kind, "files"), error))
		return false;
	date_after(staged, current);
	return sync_file(staged, error);
}

static bool publish(const Update *update, const char *staged_name, const char *path, GError **error)
{
	g_autofree char *staged = g_build_filename(update->scratch, staged_name, NULL);
	g_autofree char *signature = g_strconcat(path, ".sig", NULL);
	g_autofree char *staged_signature = g_strconcat(staged, ".sig", NULL);

	/* A signature of the old content would make pacman refuse the new. */
	unlink(signature);
	return file_rename(staged, path, error) &&
	       (!file_exists(staged_signature) || file_rename(staged_signature, signature, error));
}

/* pacman asks for NAME.db: a link, or a copy where the file system has none. */
static bool publish_archive(const Update *update, const char *kind, GError **error)
{
	g_autofree char *path = archive_path(update, kind);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *short_path = g_strndup(path, g_strrstr(path, ".tar") - path);
	g_autofree char *link_path = g_build_filename(update->scratch, "link", NULL);

	return publish(update, kind, path, error) &&
	       (symlink(name, link_path) == 0 || file_copy(path, link_path, 0644, error)) &&
	       publish(update, "link", short_path, error);
}

static bool commit(const Update *update, json_t *build, GError **error)
{
	json_t *names = json_object();

	json_object_set_new(build, "packages", names);
	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;
		document_set_string(names, package->name, package->sha256);
	}

	/* The note goes first: until the database agrees with it, the build counts as missing. */
	g_autoptr(GHashTable) replaced = find_replaced(update, names, error);
	if (!replaced || !stage_archive(update, "db", replaced, error) ||
	    !stage_archive(update, "files", replaced, error) ||
	    !remember(update->folder, "builds", update->pkgbase, build, error))
		return false;

	for (guint i = 0; i < update->entries->len; i++) {
		const char *name = ((RepoEntry *)update->entries->pdata[i])->package->filename;
		g_autofree char *path = g_build_filename(update->folder, name, NULL);

		if (!publish(update, name, path, error))
			return false;
	}
	return publish_archive(update, "db", error) && publish_archive(update, "files", error);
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

bool local_repo_add(const char *folder, const char *pkgbase, const char *const *files, json_t *build,
		    GError **error)
{
	g_autoptr(Scratch) scratch = make_scratch(folder, error);
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)repo_entry_free);
	Update update = { folder, pkgbase, scratch, entries };

	if (!scratch)
		return false;
	for (; *files; files++)
		if (!stage_package(&update, *files, error))
			return false;

	g_auto(Fd) lock = lock_for_writing(folder, error);
	g_autofree char *database = lock >= 0 ? repo_db_locate(folder, error) : NULL;
	g_autofree char *claim = database ? g_strconcat(database, ".lck", NULL) : NULL;

	if (!claim || !claim_from_repo_add(&update, claim, error))
		return false;
	update.database = database;

	bool committed = commit(&update, build, error);
	unlink(claim);
	return committed;
}
