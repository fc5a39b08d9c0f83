/* Files and folders, with errors that name the path. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* A descriptor that its scope closes: `g_auto(Fd) fd = -1;`. */
typedef int Fd;
void fd_close(Fd *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)

/* Close-on-exec. `g_auto(Pipe) pipe = { -1, -1 };` is closed by its scope. */
typedef struct {
	Fd read, write;
} Pipe;
bool pipe_open(Pipe *pipe, GError **error);
void pipe_close(Pipe *pipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pipe, pipe_close)

/* The path of a folder that its scope removes, with all it holds. */
typedef char Scratch;
/* Makes a private folder in `parent`, and `parent` if need be. */
Scratch *scratch_new(const char *parent, GError **error);
void scratch_remove(Scratch *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_remove)

/* Writes everything, or leaves the cause in errno. */
bool fd_write_all(int fd, const void *data, size_t size);

/* Copies `size` bytes, or up to the end when it is negative, from position to position. Sets errno. */
bool fd_copy(int from, int to, int64_t size);

/* Returns a close-on-exec descriptor, or -1. */
int file_open(const char *path, int flags, mode_t mode, GError **error);

/* Opens a regular file in a tree that a build wrote. No link is followed, and ".." is refused. */
int file_open_beneath(const char *folder, const char *relative, GError **error);

/* Reads a whole file and ends it with a NUL. One past `limit` bytes, or unreadable, is bad input. */
char *file_read(const char *path, size_t limit, size_t *size, GError **error);

/* The same for a file as file_open_beneath() finds it. */
char *file_read_beneath(const char *folder, const char *relative, size_t limit, size_t *size, GError **error);

/* Replaces a file atomically. A negative size means a string. */
bool file_write(const char *path, const void *data, gssize size, mode_t mode, GError **error);

/* Copies into a new file, by reflink where the file system can. */
bool file_copy(const char *from, const char *to, mode_t mode, GError **error);

bool file_rename(const char *from, const char *to, GError **error);

/* Waits until a file, or the names in a folder, would survive a power cut. */
bool file_sync(const char *path, GError **error);

/* The same for all that a folder holds, by writing out its whole file system. */
bool folder_sync_all(const char *path, GError **error);

bool file_exists(const char *path);

/* -1 if there is no such file. */
int64_t file_size(const char *path);

/* True for one path component of printable UTF-8 that is neither "." nor "..". */
bool file_name_is_plain(const char *name);

/* Whether both paths lead to one folder that exists. */
bool folder_is_same(const char *left, const char *right);

/* Makes a folder and its parents. */
bool folder_make(const char *path, GError **error);

/* The sorted names in a folder; none if it cannot be read. */
GStrv folder_list(const char *path);

/* Whether its file system has no inode left, or so little space that a write may just have failed. */
bool folder_is_nearly_full(const char *path);

/* Removes a file or a whole tree, following no link. A missing one is no error. */
bool folder_remove(const char *path, GError **error);

/* Copies a tree to a new path, with its owners, modes, times and links, by reflink where the file system
 * can. It follows no link. The caller has called identity_enter(). */
bool folder_copy(const char *from, const char *to, GError **error);

typedef struct {
	uid_t owner; /* -1 leaves the copy ours */
	gid_t group;
	uid_t lender; /* whose read-only files are hard-linked, and stay theirs; -1 for nobody */
	bool follows_links;
} CopyRules;

/* The same, but the files are new ones that keep only their permissions. */
bool folder_copy_as(const char *from, const char *to, const CopyRules *rules, GError **error);

/* Steps over the byte-order mark that some editors put before UTF-8. It reads three bytes at most. */
const char *text_after_mark(const char *text);
