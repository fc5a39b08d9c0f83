/* A tree is a JSON array that describes files by content, sorted by path:
 *
 *   {"path": "a/b.patch", "size": 120, "sha256": "…", "executable": true}    a file
 *   {"path": "link", "link": "a/b.patch"}                                    a symbolic link
 *
 * It is how recipes, ports, profiles, hooks and packages travel to a host and stand in a record. */
#pragma once

#include <sys/types.h>

#include "base/document.h"

enum {
	TREE_FILE_LIMIT = 10000
};
#define TREE_SIZE_LIMIT (INT64_C(64) << 30)

/* Says whether to leave out a file or folder, given its path in the tree. */
typedef struct TreeFilter {
	bool (*skips)(struct TreeFilter *filter, const char *path, bool is_folder);
} TreeFilter;

/* Describes a folder, and puts its files into the store. `filter` may be NULL. */
json_t *tree_from_folder(const char *folder, TreeFilter *filter, GError **error);

/* Puts a file into the store and into the tree, in place of an entry of that path. */
bool tree_add_file(json_t *tree, const char *path, const char *file, GError **error);

/* Adds the entries of `upper` to `tree`, in place of those of the same path. */
void tree_overlay(json_t *tree, const json_t *upper);

void tree_remove(json_t *tree, const char *path);

/* The entry of that path, or NULL. Borrowed. */
json_t *tree_find(const json_t *tree, const char *path);

/* Checks a tree from elsewhere: relative paths without "..", valid digests, the limits. */
bool tree_validate(const json_t *tree, GError **error);

/* Copies the files from the store into `folder`, replacing what is in their way and following no link,
 * and checks their digests. What it makes belongs to `owner`; -1 leaves it ours. */
bool tree_write(const json_t *tree, const char *folder, uid_t owner, gid_t group, GError **error);
