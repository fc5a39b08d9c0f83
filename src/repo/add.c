/* Changes a local repository. All is written in a scratch folder first, and then renamed into place. */
#include <alpm.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/lock.h"
#include "repo/database.h"
#include "repo/signing.h"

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
	const char *key; /* NULL: nothing is signed */
	const char *database;
} Update;

static int lock_for_writing(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_LOCK, NULL);

	return lock_take(path, LOCK_EXCLUSIVE, "the local repository", NULL, error);
}

static bool save_notes(const char *folder, json_t *notes, GError **error)
{
	g_autofree char *path = g_build_filename(folder, LOCAL_REPO_NOTES, NULL);

	document_set_integer(notes, "format", LOCAL_REPO_FORMAT);
	return document_save(notes, path, error);
}

/* Changes one pkgbase's entry in a section of the notes. */
typedef void (*NoteChange)(json_t *section, const char *pkgbase, json_t *value);

static bool change_notes(const char *folder, const char *section, json_t *values, NoteChange change,
			 GError **error)
{
	if (!json_object_size(values))
		return true;

	g_auto(Fd) lock = lock_for_writing(folder, error);
	g_autoptr(json_t) notes = lock >= 0 ? repo_notes_load(folder, error) : NULL;
	const char *pkgbase;
	json_t *value;

	if (!notes)
		return false;
	json_object_foreach(values, pkgbase, value)
		change(document_object(notes, section), pkgbase, value);
	return save_notes(folder, notes, error);
}

static void replace_entry(json_t *section, const char *pkgbase, json_t *value)
{
	if (json_is_null(value))
		json_object_del(section, pkgbase);
	else
		json_object_set(section, pkgbase, value);
}

static void amend_build(json_t *builds, const char *pkgbase, json_t *amendment)
{
	json_t *build = json_object_get(builds, pkgbase);

	if (json_equal(json_object_get(build, "job"), json_object_get(amendment, "job")))
		json_object_update(build, amendment);
}

bool local_repo_note_usage(const char *folder, json_t *usages, GError **error)
{
	return change_notes(folder, "usage", usages, replace_entry, error);
}

bool local_repo_note_rebuilds(const char *folder, json_t *marks, GError **error)
{
	return change_notes(folder, "rebuilds", marks, replace_entry, error);
}

bool local_repo_amend_builds(const char *folder, json_t *amendments, GError **error)
{
	return change_notes(folder, "builds", amendments, amend_build, error);
}

/* A build fulfils the --rebuild that it was started for. */
static bool remember_build(const Update *update, json_t *build, GError **error)
{
	g_autoptr(json_t) notes = repo_notes_load(update->folder, error);
	json_t *marks = json_object_get(notes, "rebuilds");

	if (!notes)
		return false;
	if (json_equal(json_object_get(marks, update->pkgbase), json_object_get(build, "rebuild")))
		json_object_del(marks, update->pkgbase);
	json_object_set(json_object_get(notes, "builds"), update->pkgbase, build);
	return save_notes(update->folder, notes, error);
}

char *local_repo_identity(const char *folder, GError **error)
{
	g_auto(Fd) lock = lock_for_writing(folder, error);
	g_autoptr(json_t) notes = lock >= 0 ? repo_notes_load(folder, error) : NULL;

	if (!notes)
		return NULL;
	if (!document_string(notes, "id")) {
		g_autofree char *id = g_uuid_string_random();

		document_set_string(notes, "id", id);
		if (!save_notes(folder, notes, error))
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

/* The package's own signature is kept, if it has one. */
static bool stage_signature(const Update *update, const char *file, const char *copy, GError **error)
{
	g_autofree char *from = signature_path(file);
	g_autofree char *to = signature_path(copy);

	return !update->key || ((!file_exists(from) || file_copy(from, to, 0644, error)) &&
				signing_ensure(copy, update->key, error));
}

static bool stage_package(Update *update, const char *file, GError **error)
{
	g_autofree char *name = g_path_get_basename(file);
	g_autofree char *copy = g_build_filename(update->scratch, name, NULL);

	if (*name == '.' || !strstr(name, ".pkg.tar"))
		return error_set(error, ERROR_INPUT, "%s is not named like a package", file);
	if (!file_copy(file, copy, 0644, error) || !file_sync(copy, error) ||
	    !stage_signature(update, file, copy, error))
		return false;

	g_autofree char *sha256 = digest_of_file(copy, error);
	RepoEntry *entry = sha256 ? repo_entry_read(copy, name, sha256, true, error) : NULL;
	if (entry)
		g_ptr_array_add(update->entries, entry);
	return entry;
}

static bool may_displace(const Update *update, const RepoPackage *listed, GError **error)
{
	g_autofree char *path = g_build_filename(update->folder, listed->filename, NULL);

	if (!signature_exists(path))
		return true;
	if (!update->key)
		return error_set(error, ERROR_INPUT,
				 "%s is signed, and an unsigned build does not take its place\n"
				 "Give --sign, or build into another repository.",
				 path);
	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;
		bool is_rival =
			g_str_equal(package->name, listed->name) || g_str_equal(package->base, listed->base);

		if (is_rival && alpm_pkg_vercmp(package->version, listed->version) < 0)
			return error_set(error, ERROR_INPUT,
					 "%s is signed, and the older %s does not take its place\n"
					 "pacman would not follow. Raise the recipe's version or its epoch.",
					 path, package->version);
	}
	return true;
}

static bool spares_signed_files(const Update *update, GError **error)
{
	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;
		g_autofree char *path = g_build_filename(update->folder, package->filename, NULL);
		g_autofree char *found = signature_exists(path) ? digest_of_file(path, NULL) : NULL;

		if (found && !(update->key && g_str_equal(found, package->sha256)))
			return error_set(
				error, ERROR_INPUT,
				"%s is signed, and is never replaced\nBuild again with --sign, which gives "
				"the next pkgrel.",
				path);
	}
	return true;
}

/* The database folders of the entries that make way. */
static GHashTable *find_replaced(const Update *update, const json_t *names, GError **error)
{
	g_autoptr(GPtrArray) listed = repo_db_read(update->database, error);
	g_autoptr(GHashTable) replaced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (!listed)
		return NULL;
	for (guint i = 0; i < listed->len; i++) {
		const RepoPackage *package = listed->pdata[i];

		if (!g_str_equal(package->base, update->pkgbase) && !json_object_get(names, package->name))
			continue;
		if (!may_displace(update, package, error))
			return NULL;
		g_hash_table_add(replaced, g_strconcat(package->name, "-", package->version, NULL));
	}
	return g_steal_pointer(&replaced);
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
	return file_sync(staged, error) && (!update->key || signing_ensure(staged, update->key, error));
}

/* A signature of the old content would make pacman refuse the new. */
static bool publish(const Update *update, const char *staged_name, const char *path, GError **error)
{
	g_autofree char *staged = g_build_filename(update->scratch, staged_name, NULL);
	g_autofree char *signature = signature_path(path);
	g_autofree char *staged_signature = signature_path(staged);

	if (!update->key)
		unlink(signature);
	return file_rename(staged, path, error) &&
	       (!update->key || file_rename(staged_signature, signature, error));
}

/* A link, or a copy where the file system has none. */
static bool alias(const Update *update, const char *path, const char *short_path, GError **error)
{
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *staged = g_build_filename(update->scratch, "link", NULL);

	return (symlink(name, staged) == 0 || file_copy(path, staged, 0644, error)) &&
	       file_rename(staged, short_path, error);
}

/* pacman asks for NAME.db and NAME.db.sig. */
static bool alias_archive(const Update *update, const char *path, GError **error)
{
	g_autofree char *short_path = g_strndup(path, g_strrstr(path, ".tar") - path);
	g_autofree char *signature = signature_path(path);
	g_autofree char *short_signature = signature_path(short_path);

	if (!update->key)
		unlink(short_signature);
	return alias(update, path, short_path, error) &&
	       (!update->key || alias(update, signature, short_signature, error));
}

static bool publish_archive(const Update *update, const char *kind, GError **error)
{
	g_autofree char *path = archive_path(update, kind);

	return publish(update, kind, path, error) && alias_archive(update, path, error);
}

static bool commit(const Update *update, json_t *build, GError **error)
{
	json_t *names = json_object();

	json_object_set_new(build, "packages", names);
	for (guint i = 0; i < update->entries->len; i++) {
		const RepoPackage *package = ((RepoEntry *)update->entries->pdata[i])->package;
		document_set_string(names, package->name, package->sha256);
	}

	if ((!update->key && !local_repo_refuse_unsigned(update->folder, error)) ||
	    !spares_signed_files(update, error))
		return false;

	/* The note goes first: until the database agrees with it, the build counts as missing. */
	g_autoptr(GHashTable) replaced = find_replaced(update, names, error);
	if (!replaced || !stage_archive(update, "db", replaced, error) ||
	    !stage_archive(update, "files", replaced, error) || !remember_build(update, build, error))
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
		    const char *key, GError **error)
{
	g_autoptr(Scratch) scratch = make_scratch(folder, error);
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)repo_entry_free);
	Update update = { folder, pkgbase, scratch, entries, key };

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

bool local_repo_sign(const char *folder, const char *key, const json_t *spared, GError **error)
{
	g_autoptr(Scratch) scratch = make_scratch(folder, error);
	g_auto(Fd) lock = scratch ? lock_for_writing(folder, error) : -1;
	g_autofree char *database = lock >= 0 ? repo_db_locate(folder, error) : NULL;
	g_autoptr(GPtrArray) listed = database ? repo_db_read(database, error) : NULL;
	const Update update = { folder, .scratch = scratch, .key = key, .database = database };

	if (!listed)
		return false;
	for (guint i = 0; i < listed->len; i++) {
		const RepoPackage *package = listed->pdata[i];
		g_autofree char *path = g_build_filename(folder, package->filename, NULL);

		if (json_object_get(spared, package->base) || signature_exists(path) || !file_exists(path))
			continue;
		g_autofree char *found = digest_of_file(path, error);
		if (found && !g_str_equal(found, package->sha256))
			return error_set(error, ERROR_HOST,
					 "%s is not the file that the database lists, and is not signed\n"
					 "Remove it and build %s again, or run repo-add on it.",
					 path, package->base);
		if (!found || !signing_ensure(path, key, error))
			return false;
	}
	for (const char *const *kind = STRINGS("db", "files"); *kind; kind++) {
		g_autofree char *path = archive_path(&update, *kind);

		if (file_exists(path) &&
		    !(signing_ensure(path, key, error) && alias_archive(&update, path, error)))
			return false;
	}
	return true;
}
