#pragma once

#include "base/error.h"

/* Copies a tree to a new path, with its owners, modes, times and links, by reflink where the file system
 * can. It follows no link. The caller has called identity_enter(). */
bool folder_copy(const char *from, const char *to, GError **error);
