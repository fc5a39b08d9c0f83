/* No call renames two files. So a signed repository's databases and signatures are links through one further
 * link, which leads to the folder of the current generation, and that link is what changes. */
#include "repo/switch.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "repo/database.h"
#include "repo/signing.h"

#define CURRENT "pkgferry-db"

enum {
	QUIET_MS = 100,
	READER_PATIENCE_MS = 2000,
};

typedef struct {
	char *folder;
	const char *staged;
	char *names[4]; /* the files database, the database, and their signatures */
} Switch;

static void switch_clear(Switch *change)
{
	g_free(change->folder);
	for (size_t i = 0; i < G_N_ELEMENTS(change->names); i++)
		g_free(change->names[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Switch, switch_clear)

/* pacman asks for NAME.db and NAME.db.sig. */
static char *short_name(const char *name)
{
	return g_strdup_printf("%.*s%s", (int)(g_strrstr(name, ".tar") - name), name,
			       g_str_has_suffix(name, ".sig") ? ".sig" : "");
}

static bool copy_dated(const char *from, const char *to, GError **error)
{
	struct stat status;

	if (!file_copy(from, to, 0644, error))
		return false;
	if (stat(from, &status) == 0)
		utimensat(AT_FDCWD, to, (struct timespec[]){ status.st_atim, status.st_mtim }, 0);
	return file_sync(to, error);
}

/* A link, or a copy where the file system has none. */
static bool set_link(const Switch *change, const char *name, const char *target, GError **error)
{
	g_autofree char *path = g_build_filename(change->folder, name, NULL);
	g_autofree char *original = g_build_filename(change->folder, target, NULL);
	g_autofree char *fresh = g_strconcat(change->staged, ".link", NULL);
	g_autofree char *present = g_file_read_link(path, NULL);

	return g_strcmp0(present, target) == 0 ||
	       ((symlink(target, fresh) == 0 || copy_dated(original, fresh, error)) &&
		file_rename(fresh, path, error));
}

static bool set_alias(const Switch *change, const char *name, GError **error)
{
	g_autofree char *alias = short_name(name);

	return set_link(change, alias, name, error);
}

static bool rename_each(const Switch *change, size_t count, GError **error)
{
	/* A signature of the old content would make pacman refuse the new. */
	for (size_t i = count; i < G_N_ELEMENTS(change->names); i++) {
		g_autofree char *alias = short_name(change->names[i]);
		g_autofree char *path = g_build_filename(change->folder, change->names[i], NULL);
		g_autofree char *alias_path = g_build_filename(change->folder, alias, NULL);

		unlink(alias_path);
		unlink(path);
	}
	for (size_t i = 0; i < count; i++) {
		g_autofree char *from = g_build_filename(change->staged, change->names[i], NULL);
		g_autofree char *to = g_build_filename(change->folder, change->names[i], NULL);

		if (!file_rename(from, to, error) || !set_alias(change, change->names[i], error))
			return false;
	}
	return true;
}

/* Moves the folder into the repository, and returns its name there. */
static char *add_generation(const Switch *change, const char *folder, GError **error)
{
	g_autofree char *name = g_strdup_printf(CURRENT ".%08x%08x", g_random_int(), g_random_int());
	g_autofree char *path = g_build_filename(change->folder, name, NULL);

	return file_sync(folder, error) && file_rename(folder, path, error) &&
			       file_sync(change->folder, error)
		       ? g_steal_pointer(&name)
		       : NULL;
}

static bool is_linked(const Switch *change, const char *name)
{
	g_autofree char *path = g_build_filename(change->folder, name, NULL);
	g_autofree char *target = g_file_read_link(path, NULL);

	return target && g_str_has_prefix(target, CURRENT "/");
}

/* Turns files, as repo-add leaves them, into links to the same content. */
static bool adopt_present(const Switch *change, GError **error)
{
	g_autofree char *folder = g_strconcat(change->staged, ".present", NULL);
	g_autofree char *current = g_build_filename(change->folder, CURRENT, NULL);
	bool is_adopted = true;

	for (size_t i = 0; i < G_N_ELEMENTS(change->names); i++)
		is_adopted &= is_linked(change, change->names[i]);
	if (is_adopted && g_file_test(current, G_FILE_TEST_IS_SYMLINK))
		return true;
	if (!folder_make(folder, error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(change->names); i++) {
		g_autofree char *from = g_build_filename(change->folder, change->names[i], NULL);
		g_autofree char *to = g_build_filename(folder, change->names[i], NULL);

		if (file_size(from) >= 0 && !copy_dated(from, to, error))
			return false;
	}

	/* A copy that followed links has a folder in the link's place. */
	g_autofree char *generation = add_generation(change, folder, error);
	if (!generation || !(g_file_test(current, G_FILE_TEST_IS_SYMLINK) || folder_remove(current, error)) ||
	    !set_link(change, CURRENT, generation, error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(change->names); i++) {
		g_autofree char *target = g_build_filename(CURRENT, change->names[i], NULL);

		if (!set_link(change, change->names[i], target, error))
			return false;
	}
	return true;
}

/* How many more databases than signatures have been opened, starting from `open`. */
static int count_readers(int watch, int open)
{
	char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(watch, buffer, sizeof(buffer));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);

		if (event->len)
			open = g_str_has_suffix(event->name, ".sig") ? MAX(open - 1, 0) : open + 1;
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return open;
}

/* pacman asks for the signature after the database. Where it or its web server reads this very folder, a
 * moment can be chosen at which nobody is between the two. */
static void await_readers(const char *current, Fd *kept)
{
	g_auto(Fd) watch = inotify_init1(IN_CLOEXEC);
	gint64 start = g_get_monotonic_time();
	int open = 0;

	if (watch < 0 || inotify_add_watch(watch, current, IN_OPEN) < 0)
		return;
	for (;;) {
		int waited = (int)((g_get_monotonic_time() - start) / 1000);
		int left = (open ? READER_PATIENCE_MS : QUIET_MS) - waited;

		if (waited >= READER_PATIENCE_MS ||
		    poll(&(struct pollfd){ watch, POLLIN }, 1, MAX(left, 0)) <= 0)
			break;
		open = count_readers(watch, open);
	}
	/* Closing a watch takes milliseconds, in which the moment would pass. */
	*kept = g_steal_fd(&watch);
}

/* The last one stays, for a reader that has just followed the link. */
static void remove_generations(const Switch *change, const char *newest, const char *last)
{
	g_autoptr(GDir) folder = g_dir_open(change->folder, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		if (!g_str_has_prefix(name, CURRENT ".") || g_str_equal(name, newest) ||
		    g_strcmp0(name, last) == 0)
			continue;
		g_autofree char *path = g_build_filename(change->folder, name, NULL);
		folder_remove(path, NULL);
	}
}

static bool switch_generation(const Switch *change, GError **error)
{
	g_autofree char *current = g_build_filename(change->folder, CURRENT, NULL);
	g_auto(Fd) watch = -1;

	if (!adopt_present(change, error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(change->names); i++)
		if (!set_alias(change, change->names[i], error))
			return false;

	g_autofree char *last = g_file_read_link(current, NULL);
	g_autofree char *generation = add_generation(change, change->staged, error);
	if (!generation)
		return false;
	await_readers(current, &watch);
	if (!set_link(change, CURRENT, generation, error))
		return false;
	remove_generations(change, generation, last);
	return true;
}

bool switch_databases(const char *database, const char *staged, bool is_signed, GError **error)
{
	char *name = g_path_get_basename(database), *files = repo_db_sibling(name, "files");
	g_auto(Switch) change = { g_path_get_dirname(database),
				  staged,
				  { files, name, signature_path(files), signature_path(name) } };
	g_autofree char *probe = g_strconcat(staged, ".probe", NULL);

	return (is_signed && symlink(".", probe) == 0 ? switch_generation(&change, error)
						      : rename_each(&change, is_signed ? 4 : 2, error)) &&
	       file_sync(change.folder, error);
}
