/* What builds do to a local repository, and to its notes. */
#include "repo/signing.h"
#include "repo/update.h"

/* Changes one pkgbase's entry in a section of the notes. */
typedef void (*NoteChange)(json_t *section, const char *pkgbase, json_t *value);

static bool change_notes(const char *folder, const char *section, json_t *values, NoteChange change,
			 GError **error)
{
	if (!json_object_size(values))
		return true;

	g_auto(Fd) lock = repo_lock(folder, error);
	g_autoptr(json_t) notes = lock >= 0 ? repo_notes_load(folder, error) : NULL;
	const char *pkgbase;
	json_t *value;

	if (!notes)
		return false;
	json_object_foreach(values, pkgbase, value)
		change(document_object(notes, section), pkgbase, value);
	return repo_notes_save(folder, notes, error);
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
static bool remember_build(const Update *update, const char *pkgbase, json_t *build, GError **error)
{
	g_autoptr(json_t) notes = repo_notes_load(update->folder, error);
	json_t *marks = json_object_get(notes, "rebuilds");

	if (!notes)
		return false;
	if (json_equal(json_object_get(marks, pkgbase), json_object_get(build, "rebuild")))
		json_object_del(marks, pkgbase);
	json_object_set(json_object_get(notes, "builds"), pkgbase, build);
	return repo_notes_save(update->folder, notes, error);
}

char *local_repo_identity(const char *folder, GError **error)
{
	g_auto(Fd) lock = repo_lock(folder, error);
	g_autoptr(json_t) notes = lock >= 0 ? repo_notes_load(folder, error) : NULL;

	if (!notes)
		return NULL;
	if (!document_string(notes, "id")) {
		g_autofree char *id = g_uuid_string_random();

		document_set_string(notes, "id", id);
		if (!repo_notes_save(folder, notes, error))
			return NULL;
	}
	return g_strdup(document_string(notes, "id"));
}

bool local_repo_add(const char *folder, const char *pkgbase, const char *const *files, json_t *build,
		    const char *key, GError **error)
{
	g_autoptr(Update) update = update_new(folder, key, error);
	json_t *names = json_object();

	json_object_set_new(build, "packages", names);
	for (; update && *files; files++) {
		const RepoEntry *entry = update_stage(update, *files, error);

		if (!entry)
			return false;
		document_set_string(names, entry->package->name, entry->package->sha256);
	}
	if (!update || !update_lock(update, error))
		return false;
	for (guint i = 0; i < update->listed->len; i++) {
		RepoPackage *listed = update->listed->pdata[i];

		if (g_str_equal(listed->base, pkgbase))
			g_hash_table_add(update->removed, listed->name);
	}
	/* The note goes first: until the database agrees with it, the build counts as missing. */
	return update_prepare(update, error) && remember_build(update, pkgbase, build, error) &&
	       update_commit(update, error);
}

static bool is_signed(const char *database, const char *kind)
{
	g_autofree char *path = repo_db_sibling(database, kind);

	return file_size(path) < 0 || (signature_exists(path) && signature_verify(path) != SIGNATURE_BAD);
}

bool local_repo_sign(const char *folder, const char *key, const json_t *spared, GError **error)
{
	g_autoptr(Update) update = update_new(folder, key, error);

	if (!update || !update_lock(update, error) || !update_sign_rest(update, spared, error))
		return false;
	return (is_signed(update->database, "db") && is_signed(update->database, "files")) ||
	       (update_prepare(update, error) && update_commit(update, error));
}
