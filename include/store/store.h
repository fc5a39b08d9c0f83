/* Files kept by their SHA-256 in the cache: recipes, sources and packages. A file's access time says
 * when it was last used; gc goes by that. */
#pragma once

#include "base/error.h"
#include "base/files.h"

/* Where the file is or would be. `sha256` must be valid. */
char *store_path(const char *sha256);

/* A folder on the store's file system for files on their way in. gc removes what has long been idle. */
char *store_incoming(GError **error);

/* A new folder in that one. */
Scratch *store_scratch(GError **error);

/* Whether the file is there, and marks it used. A small file, or one written to since it came in, is
 * hashed; a corrupt one is removed. */
bool store_has(const char *sha256);

/* The same, but hashes only a file that was written to. For hundreds of files at a time. */
bool store_has_sealed(const char *sha256);

/* The same, but always hashes. For the moment before a file's content is relied on. */
bool store_verify(const char *sha256);

/* Moves in a file from the store's file system whose digest the caller has checked. */
bool store_adopt(const char *path, const char *sha256, GError **error);

/* These copy something in and return its digest. */
char *store_add_file(const char *path, GError **error);
char *store_add_data(const void *data, size_t size, GError **error);

/* Second names for files of the store, such as a URL with its MD5 sum. An alias keeps no file from gc. */
bool alias_set(const char *alias, const char *sha256, GError **error);
void alias_remove(const char *alias);

/* The digest that the alias stands for; NULL if there is none, or if the store no longer has the file. */
char *alias_find(const char *alias);
