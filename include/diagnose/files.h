/* Explaining and comparing the files that a user names. */
#pragma once

#include "base/document.h"
#include "base/reporter.h"

/* The diagnosis of a build log or a CMake cache; "-" is standard input. `tree` and `arch` are those of
 * diagnosis_search_tree(), or NULL. */
json_t *diagnose_file(const char *path, const char *tree, const char *arch, GError **error);

/* The changes between two CMake caches, or between two records and the caches that their jobs kept. */
json_t *diagnose_differences(char **paths, Reporter *reporter, GError **error);
