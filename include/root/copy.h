/* A copy is a named, locked place where one job at a time gets a writable view of a root. */
#pragma once

#include "root/root.h"

typedef struct Copy Copy;

/* Locks the named copy, waiting for it if need be, or any free one if `name` is NULL. */
Copy *copy_take(const char *name, Reporter *reporter, GError **error);

/* Empties and unlocks it. */
void copy_free(Copy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copy, copy_free)

const char *copy_name(const Copy *copy);

/* Makes the copy the sandbox's root. What was written to it stays until it is used for another root. */
bool copy_use(Copy *copy, const Root *root, Sandbox *sandbox, GError **error);
