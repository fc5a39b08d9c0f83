/* Walks a tree that a build wrote. No link is followed, and only regular files are opened. */
#pragma once

#include "base/error.h"

typedef struct {
	int folder;	  /* a descriptor of the folder that holds it */
	const char *name; /* in that folder */
	const char *path; /* in the tree */
} TreeFile;

typedef void (*TreeVisitor)(const TreeFile *file, void *data);

/* Visits a folder's files, in the order of their names, before its subfolders. Version control folders
 * and what cannot be read are left out. */
void build_tree_walk(const char *folder, TreeVisitor visit, void *data);

/* The file's text, or NULL if it is unreadable or larger than `limit`. */
char *build_tree_read(const TreeFile *file, size_t limit);
