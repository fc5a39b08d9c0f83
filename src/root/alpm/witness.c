#include "root/alpm/witness.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/settings.h"

#define WATCHED (IN_OPEN | IN_ACCESS | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_ONLYDIR)
#define HOOK_FOLDERS STRINGS("/usr/share/libalpm/hooks", "/etc/pacman.d/hooks")
#define LOCAL_DATABASE "/var/lib/pacman/local/"
/* libalpm itself uses these, unwatched. */
#define MACHINERY                                                                                            \
	STRINGS("*/libalpm/hooks/*", "/etc/pacman.d/hooks/*", "*/ldconfig", "/etc/ld.so.*",                  \
		"/var/lib/pacman/?*")

struct Witness {
	int events;
	GHashTable *folders; /* by watch, with a slash at the end */
	json_t *used;
	bool has_missed;
};

static void watch_folder(Witness *witness, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	int watch = real ? inotify_add_watch(witness->events, real, WATCHED) : -1;

	if (watch >= 0)
		g_hash_table_insert(witness->folders, GINT_TO_POINTER(watch),
				    g_strconcat(real, real[1] ? "/" : "", NULL));
	else if (errno != ENOENT && errno != ENOTDIR)
		witness->has_missed = true;
}

/* A package need not list the folders of its files. */
static void watch_package(Witness *witness, alpm_pkg_t *package)
{
	const alpm_filelist_t *list = package ? alpm_pkg_get_files(package) : NULL;
	g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t i = 0; list && i < list->count; i++) {
		char *path = g_strconcat("/", list->files[i].name, NULL);
		strrchr(path, '/')[1] = '\0';
		if (g_hash_table_add(folders, path))
			watch_folder(witness, path);
	}
}

Witness *witness_new(alpm_handle_t *handle)
{
	Witness *witness = g_new(Witness, 1);

	*witness = (Witness){ inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
			      g_hash_table_new_full(NULL, NULL, NULL, g_free), json_object() };
	for (alpm_list_t *item = alpm_db_get_pkgcache(alpm_get_localdb(handle)); item; item = item->next)
		watch_package(witness, item->data);
	watch_folder(witness, "/");
	watch_folder(witness, LOCAL_DATABASE);
	return witness;
}

static void note_use(Witness *witness, const struct inotify_event *event)
{
	const char *folder = g_hash_table_lookup(witness->folders, GINT_TO_POINTER(event->wd));
	bool is_folder = event->mask & IN_ISDIR;

	witness->has_missed |= (event->mask & IN_Q_OVERFLOW) != 0;
	if (!folder || !(event->mask & (is_folder ? WATCHED & ~IN_OPEN : WATCHED)))
		return;
	g_autofree char *path =
		g_strconcat(folder, event->len ? event->name : "", is_folder && event->len ? "/" : "",
			    is_folder && !(event->mask & IN_ACCESS) ? "." : "", NULL);
	witness->has_missed |= json_object_set_new(witness->used, path, json_true()) < 0;
}

static void read_events(Witness *witness, bool are_scripts)
{
	union {
		struct inotify_event first;
		char bytes[64 * 1024];
	} block;

	for (ssize_t size; (size = read(witness->events, &block, sizeof(block))) > 0;)
		for (ssize_t at = 0; are_scripts && at < size;) {
			const struct inotify_event *event = (void *)(block.bytes + at);
			note_use(witness, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
}

static bool has_scriptlet(alpm_pkg_t *package)
{
	return package && alpm_pkg_has_scriptlet(package);
}

void witness_follow(Witness *witness, alpm_event_t *event)
{
	alpm_event_type_t type = *(const alpm_event_type_t *)event;

	if (type == ALPM_EVENT_PACKAGE_OPERATION_START || type == ALPM_EVENT_HOOK_RUN_START ||
	    type == ALPM_EVENT_TRANSACTION_DONE || type == ALPM_EVENT_HOOK_DONE) {
		/* These were libalpm's own doings, or those of ldconfig, which runs again after a swap. */
		read_events(witness, false);
	} else if (type == ALPM_EVENT_HOOK_RUN_DONE) {
		read_events(witness, true);
	} else if (type == ALPM_EVENT_PACKAGE_OPERATION_DONE) {
		const alpm_event_package_operation_t *operation = &event->package_operation;
		read_events(witness, has_scriptlet(operation->newpkg ?: operation->oldpkg));
		watch_package(witness, operation->newpkg);
	}
}

json_t *witness_finish(Witness *witness)
{
	read_events(witness, true);
	return witness->has_missed ? json_null() : witness->used;
}

/* The patterns of every hook's triggers. */
static GStrv list_hook_targets(void)
{
	g_autoptr(GStrvBuilder) targets = g_strv_builder_new();

	for (const char *const *folder = HOOK_FOLDERS; *folder; folder++) {
		g_auto(GStrv) names = folder_list(*folder);
		for (char **name = names; *name; name++) {
			g_autofree char *path = g_build_filename(*folder, *name, NULL);
			g_autofree char *text = file_read(path, SETTINGS_SIZE_LIMIT, NULL, NULL);
			g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
			for (char **line = lines; *line; line++)
				if (g_str_has_prefix(g_strstrip(*line), "Target") && strchr(*line, '='))
					g_strv_builder_add(targets, g_strchug(strchr(*line, '=') + 1));
		}
	}
	return g_strv_builder_end(targets);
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
	const char *const *hook_targets;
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

static bool was_used(const Swap *swap, alpm_pkg_t *package, const char *path)
{
	g_autofree char *real = realpath(path, NULL);
	g_autofree char *listed = g_strconcat(real ?: path, "/", NULL);
	g_autofree char *altered = g_strconcat(path, ".", NULL);

	if (g_str_has_suffix(path, "/"))
		return json_object_get(swap->used, altered) && is_only_owner(swap, package, path + 1);
	/* What is opened through a link counts as its target. */
	return json_object_get(swap->used, path) || json_object_get(swap->used, real) ||
	       json_object_get(swap->used, listed) || matches(MACHINERY, path);
}

/* For a path that only one version has. */
static bool would_be_noticed(const Swap *swap, const char *path)
{
	g_autofree char *plain = g_canonicalize_filename(path, NULL);
	g_autofree char *parent = g_strndup(plain, strrchr(plain, '/') + 1 - plain);

	return json_object_get(swap->used, parent) || matches(swap->hook_targets, path + 1);
}

static bool check_version(const Swap *swap, alpm_pkg_t *package, alpm_pkg_t *other, GError **error)
{
	const alpm_filelist_t *list = alpm_pkg_get_files(package);

	if (has_scriptlet(package))
		return error_set(error, ERROR_FAILED, "%s has a scriptlet", alpm_pkg_get_name(package));
	for (size_t i = 0; i < list->count; i++) {
		g_autofree char *path = g_strconcat("/", list->files[i].name, NULL);
		if (was_used(swap, package, path) ||
		    (!alpm_filelist_contains(alpm_pkg_get_files(other), path + 1) &&
		     would_be_noticed(swap, path)))
			return error_set(error, ERROR_FAILED, "%s of %s matters to a scriptlet or hook", path,
					 alpm_pkg_get_name(package));
	}
	return true;
}

bool witness_check_swap(alpm_handle_t *handle, const json_t *used, GError **error)
{
	alpm_db_t *database = alpm_get_localdb(handle);
	g_auto(GStrv) hook_targets = list_hook_targets();
	const Swap swap = { alpm_db_get_pkgcache(database), used, (const char *const *)hook_targets };

	if (json_object_get(used, LOCAL_DATABASE))
		return error_set(error, ERROR_FAILED, "a scriptlet or hook reads pacman's database");
	for (alpm_list_t *item = alpm_trans_get_add(handle); item; item = item->next) {
		alpm_pkg_t *present = alpm_db_get_pkg(database, alpm_pkg_get_name(item->data));
		if (!present)
			return error_set(error, ERROR_FAILED, "%s is new", alpm_pkg_get_name(item->data));
		if (!check_version(&swap, present, item->data, error) ||
		    !check_version(&swap, item->data, present, error))
			return false;
	}
	return true;
}
