/* Command-line parsing. Declare text options as G_OPTION_ARG_FILENAME, which keeps the bytes as typed. */
#pragma once

#include "base/error.h"

typedef struct {
	const char *operands; /* for the usage line, such as "JOB" */
	const char *summary;
	int least, most; /* how many operands; a `most` of -1 is any number */
} Usage;

/* Parses a command's arguments and answers --help. Returns the operands, or NULL. `more` is a second list
 * of options, such as those that commands share, or NULL. */
GStrv options_parse(char **argv, const Usage *usage, const GOptionEntry *entries, const GOptionEntry *more,
		    GError **error);

typedef struct {
	const char *name;
	const char *summary;
	int (*run)(char **argv, GError **error); /* argv[0] is "COMMAND NAME" */
} Subcommand;

/* Runs the subcommand that argv[1] names, and answers --help. The list ends with a NULL name. */
int options_run_subcommand(int argc, char **argv, const Subcommand *subcommands, GError **error);
