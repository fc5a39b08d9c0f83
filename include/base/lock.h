/* flock(2) locks. The kernel drops them with their process, so none goes stale. */
#pragma once

#include <sys/file.h>

#include "base/error.h"
#include "base/reporter.h"

typedef enum {
	LOCK_SHARED = LOCK_SH,
	LOCK_EXCLUSIVE = LOCK_EX,
} LockMode;

/* Returns the descriptor that holds the lock, or -1. If it has to wait, it says for `what` and for whom. */
int lock_take(const char *path, LockMode mode, const char *what, Reporter *reporter, GError **error);

/* Does not wait: -1 with no error set means that the lock is busy. */
int lock_try(const char *path, LockMode mode, GError **error);

/* Only for a file that nobody locks but through these two, which start again if they were waiting for it. */
void lock_remove_if_free(const char *path);

/* Names this process and its children to those who wait for their locks, such as "job 20261225-…". */
void lock_set_holder(const char *name);
