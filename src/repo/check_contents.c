/* Whether files and signatures are what the database says, and whether two packages hold one file. */
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/files.h"
#include "repo/check.h"
#include "repo/ledger.h"
#include "repo/signing.h"

enum {
	SIGNATURE_SIZE_LIMIT = 16 * 1024, /* pacman's */
	CONFLICTS_OF_A_PAIR = 20,
};

/* Nobody can write to a file and leave its ctime as it was. */
static char *describe_state(const char *path)
{
	g_autofree char *signature = signature_path(path);
	GString *state = g_string_new(NULL);
	struct stat status;

	for (const char *const *file = STRINGS(path, signature); *file; file++)
		if (stat(*file, &status) == 0)
			g_string_append_printf(state, "%ju %jd.%ld;", (uintmax_t)status.st_ino,
					       (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	return g_string_free(state, false);
}

static bool check_signature(Check *check, const RepoPackage *package, const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	SignatureVerdict verdict = signature_verify(path);

	if (verdict == SIGNATURE_BAD)
		check_problem(check, package, "signature", name,
			      "%s.sig is not a good signature of that file.", path);
	else if (verdict == SIGNATURE_UNKNOWN_KEY)
		check_note(check, package, "unknown-key", name, "gpg lacks the key to verify %s.sig.", path);
	return verdict == SIGNATURE_GOOD;
}

/* repo-add may have put a signature into the database, and pacman then uses that one. */
static bool has_listed_signature(const RepoPackage *package, const char *path)
{
	g_auto(GStrv) listed = repo_package_values(package, "%PGPSIG%");
	g_autofree char *signature = signature_path(path);
	size_t size = 0;
	g_autofree char *bytes = *listed ? file_read(signature, SIGNATURE_SIZE_LIMIT, &size, NULL) : NULL;
	g_autofree char *encoded = bytes ? g_base64_encode((const guchar *)bytes, size) : NULL;

	return !*listed || g_strcmp0(encoded, *listed) == 0;
}

/* Returns whether all is well, beyond doubt. */
static bool check_package_file(Check *check, const RepoPackage *package, const char *path)
{
	g_autofree char *sha256 = file_size(path) == package->size ? digest_of_file(path, NULL) : NULL;

	if (file_size(path) < 0)
		check_problem(check, package, "missing-file", package->filename, "%s is missing.", path);
	else if (g_strcmp0(sha256, package->sha256) != 0)
		check_problem(check, package, "checksum", package->filename,
			      "%s is not the file that the database lists.", path);
	else if (!ledger_line(check->ledger, package))
		check_problem(check, package, "damaged", package->filename, "%s cannot be read as a package.",
			      path);
	else if (!has_listed_signature(package, path))
		check_problem(check, package, "signature", package->filename,
			      "%s.sig is not the signature that the database has.", path);
	else
		return !signature_exists(path) || check_signature(check, package, path);
	return false;
}

static void check_package(Check *check, const RepoPackage *package, bool wants_signature)
{
	g_autofree char *path = repo_package_path(package);
	g_autofree char *state = describe_state(path);
	bool passed_before =
		*state && g_str_equal(line_verified(json_object_get(check->ledger, package->sha256)), state);

	if (wants_signature && file_size(path) >= 0 && !signature_exists(path))
		check_problem(check, package, "unsigned", package->filename,
			      "%s has no signature, though the database has one.", path);
	if (passed_before && check->is_for_publishing)
		return;

	bool passes = check_package_file(check, package, path);
	if (passes == passed_before)
		return;

	g_autoptr(json_t) line = json_object();
	line_sha256_set(line, package->sha256);
	line_verified_set(line, passes ? state : "");
	ledger_append(package->folder, line);
}

/* pacman asks for NAME.db, not for the archive. */
static void check_database(Check *check, const char *database, const char *kind)
{
	g_autofree char *path = repo_db_sibling(database, kind);
	g_autofree char *alias = g_strndup(path, g_strrstr(path, ".tar") - path);
	g_autofree char *name = g_path_get_basename(alias);
	g_autofree char *expected = digest_of_file(path, NULL);
	g_autofree char *found = digest_of_file(alias, NULL);

	if (!expected)
		return;
	if (g_strcmp0(found, expected) != 0)
		check_problem(check, NULL, found ? "checksum" : "missing-file", name,
			      "%s does not lead to %s.", alias, path);
	else if (signature_exists(alias))
		check_signature(check, NULL, alias);
	else if (signature_exists(database))
		check_problem(check, NULL, "unsigned", name, "%s.sig is missing.", alias);
}

void check_stored_files(Check *check)
{
	const char *folder = check->listing->folders->pdata[0];
	g_autofree char *database = repo_db_locate(folder, NULL);

	/* A publish writes new databases. */
	if (database && !check->is_for_publishing) {
		check_database(check, database, "db");
		check_database(check, database, "files");
	}

	bool wants_signatures = !check->is_for_publishing && local_repo_is_signed(folder);
	check_each(package, check)
		if (!package->is_public)
			check_package(check, package, wants_signatures);
}

/* A distribution has millions of paths, so only their hashes are kept. */
typedef struct {
	Check *check;
	GHashTable *unseen;  /* "name-version" -> RepoPackage */
	const char *folder;  /* whose database is being read */
	GHashTable *files;   /* a path's hash -> the first RepoPackage that has it */
	GHashTable *folders; /* the same */
	GHashTable *further; /* a path's hash -> GPtrArray of the others that have the file */
	GHashTable *counts;  /* of conflicts, by "name name" */
} Owners;

static void *hash_path(const char *path, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (uint8_t)path[i]) * 0x100000001b3;
	return GSIZE_TO_POINTER((gsize)hash);
}

static void report_conflict(Owners *owners, const RepoPackage *left, const RepoPackage *right,
			    const char *path)
{
	if (!right || left == right)
		return;

	char *pair = g_strconcat(left->name, " ", right->name, NULL);
	guint count = GPOINTER_TO_UINT(g_hash_table_lookup(owners->counts, pair));

	if (!count && packages_conflict(left, right))
		count = CONFLICTS_OF_A_PAIR;
	g_hash_table_insert(owners->counts, pair, GUINT_TO_POINTER(count + 1));
	for (int side = 0; side < 2 && count < CONFLICTS_OF_A_PAIR; side++) {
		const char *other = (side ? left : right)->name;

		document_set_string(check_problem(owners->check, side ? right : left, "file-conflict", path,
						  "%s holds /%s too, and neither conflicts with the other.",
						  other, path),
				    "other", other);
	}
}

static void add_path(Owners *owners, const RepoPackage *package, char *path)
{
	size_t length = strlen(path);
	bool is_folder = path[length - 1] == '/';
	void *hash = hash_path(path, length - is_folder);
	const RepoPackage *first = g_hash_table_lookup(owners->files, hash);

	path[length - is_folder] = '\0';
	report_conflict(owners, package, first, path);
	if (is_folder) {
		g_hash_table_insert(owners->folders, hash, (void *)package);
		return;
	}
	report_conflict(owners, package, g_hash_table_lookup(owners->folders, hash), path);
	if (!first) {
		g_hash_table_insert(owners->files, hash, (void *)package);
		return;
	}
	if (!g_hash_table_contains(owners->further, hash))
		g_hash_table_insert(owners->further, hash, g_ptr_array_new());

	GPtrArray *others = g_hash_table_lookup(owners->further, hash);
	for (guint i = 0; i < MIN(others->len, CONFLICTS_OF_A_PAIR); i++)
		report_conflict(owners, package, others->pdata[i], path);
	g_ptr_array_add(others, (void *)package);
}

static void add_paths(const char *key, char *paths, void *data)
{
	Owners *owners = data;
	const RepoPackage *package = g_hash_table_lookup(owners->unseen, key);

	if (!package || package->folder != owners->folder)
		return;
	for (char *path; (path = strsep(&paths, "\n"));)
		if (*path)
			add_path(owners, package, path);
	g_hash_table_remove(owners->unseen, key);
}

/* For one that the files database lacks. */
static void add_package_file(Owners *owners, const RepoPackage *package)
{
	g_autofree char *key = g_strconcat(package->name, "-", package->version, NULL);
	g_autofree char *path = repo_package_path(package);
	g_autoptr(RepoEntry) entry =
		g_hash_table_contains(owners->unseen, key)
			? repo_entry_read(path, package->filename, package->sha256, true, NULL)
			: NULL;

	owners->folder = package->folder;
	if (entry)
		add_paths(key, strchr(entry->files->str, '\n'), owners);
}

bool check_file_conflicts(Check *check, GError **error)
{
	g_autoptr(GHashTable) unseen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) folders = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) further =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	Owners owners = { check, unseen, NULL, files, folders, further, counts };

	check_each(package, check)
		g_hash_table_insert(unseen, g_strconcat(package->name, "-", package->version, NULL),
				    (void *)package);
	for (guint i = 0; i < check->listing->folders->len; i++) {
		owners.folder = check->listing->folders->pdata[i];

		g_autofree char *database = repo_db_locate(owners.folder, error);
		g_autofree char *path = database ? repo_db_sibling(database, "files") : NULL;
		if (!path || (file_size(path) >= 0 && !repo_db_visit_files(path, add_paths, &owners, error)))
			return false;
	}
	check_each(package, check)
		add_package_file(&owners, package);
	return true;
}
