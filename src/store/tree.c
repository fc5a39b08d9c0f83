#include "store/tree.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/files.h"
#include "store/store.h"

/* The index of the first entry whose path does not sort before `path`. */
static size_t position(const json_t *tree, const char *path)
{
	size_t low = 0;

	for (size_t high = json_array_size(tree); low < high;) {
		size_t middle = (low + high) / 2;
		if (strcmp(document_text(json_array_get(tree, middle), "path"), path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

json_t *tree_find(const json_t *tree, const char *path)
{
	json_t *entry = json_array_get(tree, position(tree, path));

	return g_strcmp0(document_string(entry, "path"), path) == 0 ? entry : NULL;
}

/* The entry displaces one of its own path, a file where it needs a folder, and a folder of its name. */
static void put(json_t *tree, json_t *entry)
{
	const char *path = document_text(entry, "path");
	g_autofree char *folder = g_strconcat(path, "/", NULL);
	size_t inside = position(tree, folder);

	while (g_str_has_prefix(document_text(json_array_get(tree, inside), "path"), folder))
		json_array_remove(tree, inside);
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		tree_remove(tree, folder);
	}
	json_array_insert(tree, position(tree, path), entry);
}

void tree_remove(json_t *tree, const char *path)
{
	if (tree_find(tree, path))
		json_array_remove(tree, position(tree, path));
}

void tree_overlay(json_t *tree, const json_t *upper)
{
	document_each(entry, upper)
		put(tree, entry);
}

static bool is_safe_path(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);

	for (char **part = parts; *part; part++)
		if (!file_name_is_plain(*part))
			return false;
	return *parts && strlen(path) < PATH_MAX;
}

static bool check_name(const char *path, const char *file, GError **error)
{
	return is_safe_path(path) ||
	       error_set(error, ERROR_INPUT, "the name of %s is not printable UTF-8\nRename the file.", file);
}

bool tree_add_file(json_t *tree, const char *path, const char *file, GError **error)
{
	struct stat status;

	if (!check_name(path, file, error))
		return false;
	if (stat(file, &status) < 0 || access(file, R_OK) < 0)
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", file);
	if (!S_ISREG(status.st_mode))
		return error_set(error, ERROR_INPUT, "%s is not a regular file", file);
	g_autofree char *sha256 = store_add_file(file, error);
	if (!sha256)
		return false;

	g_autofree char *stored = store_path(sha256);
	g_autoptr(json_t) entry = json_pack("{ss sI ss}", "path", path, "size", (json_int_t)file_size(stored),
					    "sha256", sha256);
	if (status.st_mode & S_IXUSR)
		json_object_set_new(entry, "executable", json_true());
	put(tree, entry);
	return true;
}

typedef struct {
	const char *top;
	TreeFilter *filter;
	GPtrArray *paths;
	int64_t size;
} Survey;

/* Lists before anything is read, so that a folder past the limits is refused quickly. */
static bool survey_folder(Survey *survey, const char *relative, GError **error)
{
	g_autofree char *folder = g_build_filename(survey->top, relative, NULL);
	g_auto(GStrv) names = folder_list(folder);

	if (access(folder, R_OK | X_OK) < 0)
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", folder);
	for (char **name = names; *name; name++) {
		g_autofree char *path = g_build_filename(relative, *name, NULL);
		g_autofree char *file = g_build_filename(folder, *name, NULL);
		struct stat status;

		if (lstat(file, &status) < 0 ||
		    (survey->filter && survey->filter->skips(survey->filter, path, S_ISDIR(status.st_mode))))
			continue;
		if (S_ISDIR(status.st_mode) && !survey_folder(survey, path, error))
			return false;
		if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
			continue;
		survey->size += status.st_size;
		g_ptr_array_add(survey->paths, g_steal_pointer(&path));
		if (survey->paths->len > TREE_FILE_LIMIT || survey->size > TREE_SIZE_LIMIT)
			return error_set(error, ERROR_INPUT,
					 "%s is past the limit of %d files or %d GiB\n"
					 "Move what the build does not need out of it.",
					 survey->top, TREE_FILE_LIMIT, (int)(TREE_SIZE_LIMIT >> 30));
	}
	return true;
}

/* A link travels as a link, never as what it points to: that may be any file of the user's. */
static bool add_entry(json_t *tree, const char *folder, const char *path, GError **error)
{
	g_autofree char *file = g_build_filename(folder, path, NULL);
	g_autofree char *target = g_file_read_link(file, NULL);

	if (!target)
		return tree_add_file(tree, path, file, error);
	if (!check_name(path, file, error))
		return false;
	g_autoptr(json_t) entry = json_pack("{ss so}", "path", path, "link", document_new_string(target));
	put(tree, entry);
	return true;
}

json_t *tree_from_folder(const char *folder, TreeFilter *filter, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(json_t) tree = json_array();

	if (!survey_folder(&(Survey){ folder, filter, paths }, "", error))
		return NULL;
	for (guint i = 0; i < paths->len; i++)
		if (!add_entry(tree, folder, paths->pdata[i], error))
			return NULL;
	return g_steal_pointer(&tree);
}

bool tree_validate(const json_t *tree, GError **error)
{
	const char *previous = "";

	if (!json_is_array(tree) || json_array_size(tree) > TREE_FILE_LIMIT)
		return error_set(error, ERROR_INPUT, "a file list is damaged or has more than %d entries",
				 TREE_FILE_LIMIT);
	document_each(entry, tree) {
		const char *path = document_text(entry, "path");
		int64_t size = document_integer(entry, "size");
		if (!is_safe_path(path) || strcmp(previous, path) >= 0 || size < 0 ||
		    size > TREE_SIZE_LIMIT ||
		    !(document_string(entry, "link") ? !json_object_get(entry, "sha256")
						     : digest_is_valid(document_string(entry, "sha256"))))
			return error_set(error, ERROR_INPUT, "the file list's entry '%.200s' is damaged",
					 path);
		previous = path;
	}
	return true;
}

/* Opens the folder that is to hold the last of `parts`, making what is missing. */
static int open_parent(int top, char **parts, uid_t owner, gid_t group)
{
	g_auto(Fd) fd = fcntl(top, F_DUPFD_CLOEXEC, 0);

	for (; fd >= 0 && parts[1]; parts++) {
		unlinkat(fd, *parts, 0);
		if (mkdirat(fd, *parts, 0755) == 0 &&
		    fchownat(fd, *parts, owner, group, AT_SYMLINK_NOFOLLOW) < 0)
			return -1;
		int next = openat(fd, *parts, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		fd_close(&fd);
		fd = next;
	}
	return g_steal_fd(&fd);
}

static bool copy_from_store(const json_t *entry, int parent, const char *name)
{
	g_autofree char *stored = store_path(document_text(entry, "sha256"));
	g_auto(Fd) source = open(stored, O_RDONLY | O_CLOEXEC);
	g_auto(Fd) target = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   document_flag(entry, "executable") ? 0755 : 0644);

	return source >= 0 && target >= 0 && fd_copy(source, target, -1);
}

bool tree_write(const json_t *tree, const char *folder, uid_t owner, gid_t group, GError **error)
{
	g_auto(Fd) top = folder_make(folder, error) ? file_open(folder, O_PATH | O_DIRECTORY, 0, error) : -1;

	if (top < 0)
		return false;
	document_each(entry, tree) {
		const char *path = document_text(entry, "path");
		const char *link = document_string(entry, "link");
		g_auto(GStrv) parts = g_strsplit(path, "/", -1);
		const char *name = parts[g_strv_length(parts) - 1];

		if (!link && !store_verify(document_text(entry, "sha256")))
			return error_set(error, ERROR_HOST,
					 "the stored copy of %s was corrupt or missing\n"
					 "Run the command again, which sends it anew.",
					 path);
		g_auto(Fd) parent = open_parent(top, parts, owner, group);
		/* No link is left on this path now. */
		g_autofree char *in_the_way = g_strdup_printf("%s/%s", folder, path);
		if (parent < 0 || !folder_remove(in_the_way, NULL) ||
		    !(link ? symlinkat(link, parent, name) == 0 : copy_from_store(entry, parent, name)) ||
		    fchownat(parent, name, owner, group, AT_SYMLINK_NOFOLLOW) < 0)
			return error_set_errno(error, ERROR_HOST, "cannot write %s in %s", path, folder);
	}
	return true;
}
