/* Runs a program of this machine, never a recipe's code, and waits for it. */
#pragma once

#include "base/error.h"

typedef struct {
	const char *const *argv;	/* argv[0] is looked up in PATH */
	const char *folder;		/* NULL: ours */
	const char *const *environment; /* NULL: ours */
} Child;

/* A NULL-terminated vector from its items. */
#define STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Returns the exit status, 128 + the signal, or -1 if it could not be started. Standard input is empty.
 * `out` and `err` may be NULL to drop that output. The child dies with this thread. */
int child_run(const Child *child, char **out, char **err, GError **error);

/* The same, but any status other than 0 is a host error that quotes the program's standard error. */
bool child_check(const Child *child, char **out, GError **error);

/* A wait(2) status as a shell would give it. */
int child_exit_status(int wait_status);

/* Waits for a forked child, and returns its status in that form. */
int child_wait(GPid child);
