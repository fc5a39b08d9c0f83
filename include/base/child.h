/* Runs a program of this machine, never a recipe's code. */
#pragma once

#include "base/error.h"

typedef struct {
	const char *const *argv;	/* argv[0] is looked up in PATH */
	const char *folder;		/* NULL: ours */
	const char *const *environment; /* NULL: ours */
	const char *program;		/* the file to execute; NULL: argv[0] */
	const char *input;		/* a file for child_run() to give it; NULL: an empty one */
} Child;

/* A NULL-terminated vector from its items. */
#define STRINGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A new vector with the strings of two, of which either may be NULL. */
GStrv strings_join(const char *const *first, const char *const *second);

/* In byte order. For qsort() and g_ptr_array_sort() on strings. */
int strings_compare(const void *first, const void *second);

/* Returns the exit status, 128 + the signal, or -1 if it could not be started.
 * `out` and `err` may be NULL to drop that output. The child dies with this thread. */
int child_run(const Child *child, char **out, char **err, GError **error);

/* The same, but any status other than 0 is a host error that quotes the program's standard error. */
bool child_check(const Child *child, char **out, GError **error);

/* Starts it with `fds` as its descriptors from 0 on. There are at least three, of which -1 is /dev/null.
 * `prepare`, unless NULL, runs in the child. Returns 0 if it could not be started. */
GPid child_start(const Child *child, const int *fds, size_t count, GSpawnChildSetupFunc prepare,
		 GError **error);

/* Runs it on our standard input, output and error, and returns as child_run() does. */
int child_run_attached(const Child *child, GError **error);

/* A wait(2) status as a shell would give it. */
int child_exit_status(int wait_status);

/* Waits for a forked child, and returns its status in that form. */
int child_wait(GPid child);
