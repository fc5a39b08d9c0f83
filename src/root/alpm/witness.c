#include "root/alpm/witness.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/archives.h"
#include "base/settings.h"
#include "model/items.h"

#define WATCHED (IN_OPEN | IN_ACCESS | IN_ATTRIB | IN_DELETE | IN_MOVE)
#define HOOK_FOLDERS STRINGS("/usr/share/libalpm/hooks", "/etc/pacman.d/hooks")
#define LOCAL_DATABASE "/var/lib/pacman/local/"
/* libalpm itself uses these, unwatched. */
#define MACHINERY                                                                                            \
	STRINGS("*/libalpm/hooks/*", "/etc/pacman.d/hooks/*", "*/ldconfig", "/etc/ld.so.*",                  \
		"/var/lib/pacman/?*")

static void watch_folder(UsageWatch *watch, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	g_autofree char *label = g_build_filename(real ?: path, "/", NULL);

	usage_watch_add(watch, path, label, WATCHED);
}

/* A package need not list the folders of its files. */
static void watch_package(UsageWatch *watch, alpm_pkg_t *package)
{
	const alpm_filelist_t *list = package ? alpm_pkg_get_files(package) : NULL;
	g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t i = 0; list && i < list->count; i++) {
		char *path = g_strconcat("/", list->files[i].name, NULL);
		strrchr(path, '/')[1] = '\0';
		if (g_hash_table_add(folders, path))
			watch_folder(watch, path);
	}
}

void witness_start(UsageWatch *watch, alpm_handle_t *handle)
{
	*watch = usage_watch_new();
	for (alpm_list_t *item = alpm_db_get_pkgcache(alpm_get_localdb(handle)); item; item = item->next)
		watch_package(watch, item->data);
	watch_folder(watch, "/");
	watch_folder(watch, LOCAL_DATABASE);
}

static bool has_scriptlet(alpm_pkg_t *package)
{
	return package && alpm_pkg_has_scriptlet(package);
}

void witness_follow(UsageWatch *watch, alpm_event_t *event)
{
	alpm_event_type_t type = *(const alpm_event_type_t *)event;

	if (type == ALPM_EVENT_PACKAGE_OPERATION_START || type == ALPM_EVENT_HOOK_RUN_START ||
	    type == ALPM_EVENT_TRANSACTION_DONE || type == ALPM_EVENT_HOOK_DONE) {
		/* These were libalpm's own doings, or those of ldconfig, which runs again after a swap. */
		usage_watch_take(watch, 0);
	} else if (type == ALPM_EVENT_HOOK_RUN_DONE) {
		usage_watch_take(watch, WATCHED);
	} else if (type == ALPM_EVENT_PACKAGE_OPERATION_DONE) {
		const alpm_event_package_operation_t *operation = &event->package_operation;
		usage_watch_take(watch, has_scriptlet(operation->newpkg ?: operation->oldpkg) ? WATCHED : 0);
		watch_package(watch, operation->newpkg);
	}
}

json_t *witness_finish(UsageWatch *watch)
{
	usage_watch_take(watch, WATCHED);
	return watch->has_missed ? json_null() : watch->used;
}

static void append_file(GString *text, const char *path, const char *start)
{
	g_autofree char *content = g_file_test(path, G_FILE_TEST_IS_REGULAR)
					   ? file_read(path, SETTINGS_SIZE_LIMIT, NULL, NULL)
					   : NULL;

	if (content && g_str_has_prefix(content, start))
		g_string_append(text, content);
}

/* `inner` is the file in each of the folder's entries, or NULL for the entries themselves. */
static void append_each(GString *text, const char *folder, const char *inner)
{
	g_auto(GStrv) names = folder_list(folder);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(folder, *name, inner, NULL);
		append_file(text, path, "");
	}
}

/* The text of the hooks, the scriptlets and the scripts that they ran. */
static GString *read_scripts(const json_t *used)
{
	GString *text = g_string_new(NULL);
	g_auto(GStrv) paths = document_sorted_keys(used);

	for (const char *const *folder = HOOK_FOLDERS; *folder; folder++)
		append_each(text, *folder, NULL);
	append_each(text, LOCAL_DATABASE, "install");
	for (char **path = paths; *path; path++)
		append_file(text, *path, "#!");
	return text;
}

static bool matches(const char *const *patterns, const char *path)
{
	while (*patterns && fnmatch(*patterns, path, 0) != 0)
		patterns++;
	return *patterns;
}

typedef struct {
	alpm_list_t *installed;
	const json_t *used;
	const char *scripts;
} Swap;

/* libalpm makes a folder anew that no other package has. */
static bool is_only_owner(const Swap *swap, alpm_pkg_t *package, const char *name)
{
	for (alpm_list_t *item = swap->installed; item; item = item->next)
		if (!g_str_equal(alpm_pkg_get_name(item->data), alpm_pkg_get_name(package)) &&
		    alpm_filelist_contains(alpm_pkg_get_files(item->data), name))
			return false;
	return true;
}

/* A script can learn a file's size and time unseen, so it is enough that one names it or lists its folder. */
static bool was_used(const Swap *swap, alpm_pkg_t *package, const char *path)
{
	g_autofree char *real = realpath(path, NULL) ?: g_strdup(path);
	g_autofree char *listed = g_strconcat(real, "/", NULL);
	g_autofree char *parent = g_strndup(real, strrchr(real, '/') + 1 - real);
	g_autofree char *altered = g_strconcat(path, ".", NULL);

	if (g_str_has_suffix(path, "/"))
		return json_object_get(swap->used, altered) && is_only_owner(swap, package, path + 1);
	/* What is opened through a link counts as its target. */
	return json_object_get(swap->used, path) || json_object_get(swap->used, real) ||
	       json_object_get(swap->used, listed) || json_object_get(swap->used, parent) ||
	       strstr(swap->scripts, path + 1) || matches(MACHINERY, path);
}

/* For each path that the package really ships, what test(1) or readlink(1) would tell of it. No event shows
 * those. */
static GHashTable *read_shapes(const json_t *packages, const char *name)
{
	g_autoptr(GHashTable) shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(ArchiveReader) archive = archive_read_new();
	g_autofree char *file = NULL;
	ArchiveEntry *entry;
	int status;

	packages_each(package, packages)
		if (!file && g_str_equal(package.name, name))
			file = g_build_filename(INSTALL_PACKAGES, package.sha256, NULL);
	if (!file || !tar_open(archive, file))
		return NULL;
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
		const char *path = archive_entry_pathname(entry) ?: "";
		bool lacks_slash = archive_entry_filetype(entry) == AE_IFDIR && !g_str_has_suffix(path, "/");

		if (*path != '.')
			g_hash_table_insert(shapes, g_strconcat(path, lacks_slash ? "/" : "", NULL),
				g_strdup_printf("%o %jd %jd %d %s", archive_entry_mode(entry), (intmax_t)archive_entry_uid(entry), (intmax_t)archive_entry_gid(entry),
					archive_entry_size(entry) > 0, archive_entry_symlink(entry) ?: archive_entry_hardlink(entry) ?: ""));
	}
	return status == ARCHIVE_EOF ? g_steal_pointer(&shapes) : NULL;
}

static bool lists_what_it_ships(const alpm_filelist_t *list, GHashTable *shapes)
{
	for (size_t i = 0; i < list->count; i++)
		if (!g_hash_table_contains(shapes, list->files[i].name))
			return false;
	return list->count == g_hash_table_size(shapes);
}

static bool check_version(const Swap *swap, alpm_pkg_t *package, GHashTable *shapes, GHashTable *others,
			  GError **error)
{
	const alpm_filelist_t *list = alpm_pkg_get_files(package);
	const char *name = alpm_pkg_get_name(package);

	if (has_scriptlet(package))
		return error_set(error, ERROR_FAILED, "%s has a scriptlet", name);
	if (!shapes || !others || !lists_what_it_ships(list, shapes))
		return error_set(error, ERROR_FAILED, "%s holds other files than it lists", name);
	for (size_t i = 0; i < list->count; i++) {
		g_autofree char *path = g_strconcat("/", list->files[i].name, NULL);
		if (g_strcmp0(g_hash_table_lookup(shapes, path + 1), g_hash_table_lookup(others, path + 1)) !=
		    0)
			return error_set(error, ERROR_FAILED, "%s of %s is new, gone or of another kind",
					 path, name);
		if (was_used(swap, package, path))
			return error_set(error, ERROR_FAILED, "%s of %s matters to a scriptlet or hook", path,
					 name);
	}
	return true;
}

bool witness_check_swap(alpm_handle_t *handle, const Installation *installation, GError **error)
{
	alpm_db_t *database = alpm_get_localdb(handle);
	g_autoptr(GString) scripts = read_scripts(installation->used);
	const Swap swap = { alpm_db_get_pkgcache(database), installation->used, scripts->str };

	if (json_object_get(swap.used, LOCAL_DATABASE))
		return error_set(error, ERROR_FAILED, "a scriptlet or hook reads pacman's database");
	for (alpm_list_t *item = alpm_trans_get_add(handle); item; item = item->next) {
		const char *name = alpm_pkg_get_name(item->data);
		alpm_pkg_t *present = alpm_db_get_pkg(database, name);
		g_autoptr(GHashTable) before = read_shapes(installation->replaced, name);
		g_autoptr(GHashTable) after = read_shapes(installation->install, name);

		if (!present)
			return error_set(error, ERROR_FAILED, "%s is new", name);
		if (!check_version(&swap, present, before, after, error) ||
		    !check_version(&swap, item->data, after, before, error))
			return false;
	}
	return true;
}
