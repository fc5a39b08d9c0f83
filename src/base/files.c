#include "base/files.h"
#include "base/child.h"
#include "base/paths.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
	COPY_BLOCK = 128 * 1024,
	NEARLY_FULL = 16 * 1024 * 1024,
};

void fd_close(Fd *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

bool pipe_open(Pipe *pipe, GError **error)
{
	int ends[2] = { -1, -1 };
	bool ok = pipe2(ends, O_CLOEXEC) == 0 || error_set_errno(error, ERROR_HOST, "cannot make a pipe");

	*pipe = (Pipe){ ends[0], ends[1] };
	return ok;
}

void pipe_close(Pipe *pipe)
{
	fd_close(&pipe->read);
	fd_close(&pipe->write);
}

Scratch *scratch_new(const char *parent, GError **error)
{
	g_autofree char *path = g_build_filename(parent, "tmp.XXXXXX", NULL);

	if (!folder_make(parent, error))
		return NULL;
	if (!g_mkdtemp(path)) {
		error_set_errno(error, ERROR_HOST, "cannot make a folder in %s", parent);
		return NULL;
	}
	return g_steal_pointer(&path);
}

void scratch_remove(Scratch *path)
{
	folder_remove(path, NULL);
	g_free(path);
}

bool fd_write_all(int fd, const void *data, size_t size)
{
	for (const char *next = data; size > 0;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));
		if (written < 0)
			return false;
		next += written;
		size -= written;
	}
	return true;
}

bool fd_copy(int from, int to, int64_t size)
{
	uint64_t left = size < 0 ? UINT64_MAX : (uint64_t)size;
	ssize_t count = 0;

	while (left > 0 && (count = copy_file_range(from, NULL, to, NULL, MIN(left, 1U << 30), 0)) > 0)
		left -= count;
	if (count >= 0)
		return true;

	/* copy_file_range refuses pipes, and most pairs of file systems. */
	g_autofree char *block = g_malloc(COPY_BLOCK);
	while (left > 0 && (count = TEMP_FAILURE_RETRY(read(from, block, MIN(left, COPY_BLOCK)))) > 0) {
		if (!fd_write_all(to, block, count))
			return false;
		left -= count;
	}
	return count >= 0;
}

int file_open(const char *path, int flags, mode_t mode, GError **error)
{
	int fd = open(path, flags | O_CLOEXEC, mode);

	if (fd < 0)
		error_set_errno(error, ERROR_HOST, "cannot open %s", path);
	return fd;
}

int file_open_beneath(const char *folder, const char *relative, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(relative, "/", -1);
	g_auto(Fd) fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	for (char **part = parts; *part && fd >= 0; part++) {
		if (!**part)
			continue;
		int flags = part[1] ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
		errno = EXDEV;
		int next = g_str_equal(*part, "..") ? -1 : openat(fd, *part, flags | O_NOFOLLOW | O_CLOEXEC);
		fd_close(&fd);
		fd = next;
	}
	if (fd < 0) {
		error_set_errno(error, ERROR_FAILED, "cannot open %s", relative);
		return -1;
	}
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
		error_set(error, ERROR_FAILED, "%s is not a regular file", relative);
		return -1;
	}
	return g_steal_fd(&fd);
}

static char *read_whole(int fd, const char *path, size_t limit, size_t *size, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char block[16 * 1024];
	ssize_t count = -1;

	while (fd >= 0 && (count = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0) {
		if (text->len + count > limit) {
			g_autofree char *most = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);
			error_set(error, ERROR_INPUT,
				  "%s is larger than the limit of %s\nCheck that it is the right file.", path,
				  most);
			return NULL;
		}
		g_string_append_len(text, block, count);
	}
	if (count < 0) {
		error_set_errno(error, ERROR_INPUT, "cannot read %s", path);
		return NULL;
	}
	if (size)
		*size = text->len;
	return g_string_free(g_steal_pointer(&text), FALSE);
}

char *file_read(const char *path, size_t limit, size_t *size, GError **error)
{
	g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);

	return read_whole(fd, path, limit, size, error);
}

char *file_read_beneath(const char *folder, const char *relative, size_t limit, size_t *size, GError **error)
{
	g_auto(Fd) fd = file_open_beneath(folder, relative, error);

	return fd < 0 ? NULL : read_whole(fd, relative, limit, size, error);
}

bool file_write(const char *path, const void *data, gssize size, mode_t mode, GError **error)
{
	const char *slash = strrchr(path, '/');
	int longest = (int)((slash ? slash + 1 - path : 0) + NAME_MAX - strlen(".XXXXXX"));
	g_autofree char *temporary = g_strdup_printf("%.*s.XXXXXX", longest, path);
	g_auto(Fd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, mode);

	if (fd >= 0 && fd_write_all(fd, data, size < 0 ? strlen(data) : (size_t)size) &&
	    rename(temporary, path) == 0)
		return true;
	error_set_errno(error, ERROR_HOST, "cannot write %s", path);
	if (fd >= 0)
		unlink(temporary);
	return false;
}

bool file_copy(const char *from, const char *to, mode_t mode, GError **error)
{
	g_auto(Fd) source = file_open(from, O_RDONLY, 0, error);
	if (source < 0)
		return false;
	g_auto(Fd) target = file_open(to, O_WRONLY | O_CREAT | O_EXCL, mode, error);
	if (target < 0)
		return false;
	if (fd_copy(source, target, -1))
		return true;
	error_set_errno(error, ERROR_HOST, "cannot copy %s to %s", from, to);
	unlink(to);
	return false;
}

bool file_rename(const char *from, const char *to, GError **error)
{
	return rename(from, to) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot rename %s to %s", from, to);
}

bool file_sync(const char *path, GError **error)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);

	/* EINVAL: this file system has no such thing. */
	return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL ||
			   error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

bool folder_sync_all(const char *path, GError **error)
{
	g_auto(Fd) fd = file_open(path, O_RDONLY, 0, error);

	return fd >= 0 && (syncfs(fd) == 0 || error_set_errno(error, ERROR_HOST, "cannot write %s", path));
}

bool file_exists(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0;
}

int64_t file_size(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size : -1;
}

bool file_name_is_plain(const char *name)
{
	if (!name || !*name || strlen(name) > NAME_MAX || g_str_equal(name, ".") || g_str_equal(name, "..") ||
	    !g_utf8_validate(name, -1, NULL))
		return false;
	for (const char *at = name; *at; at = g_utf8_next_char(at))
		if (*at == '/' || g_unichar_iscntrl(g_utf8_get_char(at)))
			return false;
	return true;
}

bool folder_is_same(const char *left, const char *right)
{
	struct stat first, second;

	return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

bool folder_make(const char *path, GError **error)
{
	return g_mkdir_with_parents(path, 0755) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot make the folder %s", path);
}

GStrv folder_list(const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GPtrArray *names = g_ptr_array_new();

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		g_ptr_array_add(names, g_strdup(name));
	g_ptr_array_sort(names, strings_compare);
	g_ptr_array_add(names, NULL);
	return (GStrv)g_ptr_array_free(names, FALSE);
}

bool folder_is_nearly_full(const char *path)
{
	struct statvfs disk;

	return statvfs(path, &disk) == 0 &&
	       (disk.f_bavail * disk.f_frsize < NEARLY_FULL || (disk.f_files && !disk.f_favail));
}

/* Unlinks what it can in a folder. `*full` names a folder in it that is not empty, if there is one. */
static bool remove_leaves(int fd, char **full)
{
	DIR *folder = fdopendir(openat(fd, ".", O_RDONLY | O_CLOEXEC));
	bool ok = folder != NULL;

	for (const struct dirent *entry; ok && !*full && (entry = readdir(folder));) {
		const char *name = entry->d_name;
		if (g_str_equal(name, ".") || g_str_equal(name, "..") || unlinkat(fd, name, 0) == 0 ||
		    (errno == EISDIR && unlinkat(fd, name, AT_REMOVEDIR) == 0) || errno == ENOENT)
			continue;
		if (errno == ENOTEMPTY)
			*full = g_strdup(name);
		else
			ok = false;
	}
	int saved = errno;
	if (folder)
		closedir(folder);
	errno = saved;
	return ok;
}

/* Holds one descriptor and does not recurse: a build can leave a tree of any depth. */
bool folder_remove(const char *path, GError **error)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

	if (unlink(path) == 0 || errno == ENOENT)
		return true;
	if (errno == EISDIR)
		chmod(path, 0700);
	g_auto(Fd) fd = open(path, flags);
	for (size_t depth = 0; fd >= 0;) {
		g_autofree char *full = NULL;
		if (!remove_leaves(fd, &full))
			break;
		if (!full && depth == 0) {
			if (rmdir(path) == 0)
				return true;
			break;
		}
		if (full)
			fchmodat(fd, full, 0700, 0);
		int next = openat(fd, full ? full : "..", flags);
		depth += full ? 1 : -1;
		fd_close(&fd);
		fd = next;
	}
	return errno == ENOENT || error_set_errno(error, ERROR_HOST, "cannot remove %s", path);
}

const char *text_after_mark(const char *text)
{
	return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

char *paths_data(const char *name)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_path_get_dirname(program ? program : ".");
	g_autofree char *installed = g_canonicalize_filename("../share/pkgferry", folder);

	if (g_file_test(installed, G_FILE_TEST_IS_DIR))
		return g_build_filename(installed, name, NULL);

	/* In a checkout the program is in build/ or in a folder below it. */
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		g_autofree char *profiles = g_strconcat(folder, "/profiles", NULL);
		if (g_file_test(profiles, G_FILE_TEST_IS_DIR))
			return g_strconcat(folder, "/", name, NULL);
	}
	return g_build_filename(installed, name, NULL);
}
