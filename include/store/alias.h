/* Second names for files of the store, such as a URL with its MD5 sum. An alias keeps no file from gc. */
#pragma once

#include "base/error.h"

bool alias_set(const char *alias, const char *sha256, GError **error);
void alias_remove(const char *alias);

/* The digest that the alias stands for; NULL if there is none, or if the store no longer has the file. */
char *alias_find(const char *alias);
