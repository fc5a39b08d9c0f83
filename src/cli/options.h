/* Command-line parsing. */
#pragma once

#include "driver/request/build_options.h"

/* Rows of a list of options. Texts are parsed as file names, which keeps the bytes as typed. */
/* clang-format off */
#define FLAG_OPTION(name, letter, flag, help) { name, letter, 0, G_OPTION_ARG_NONE, &(flag), help, NULL }
#define TEXT_OPTION(name, letter, text, ...) { name, letter, 0, G_OPTION_ARG_FILENAME, &(text), __VA_ARGS__ }
#define LIST_OPTION(name, letter, list, ...) { name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, &(list), __VA_ARGS__ }
/* clang-format on */
#define JSON_OPTION(flag) FLAG_OPTION("json", 0, flag, "Print one JSON document")
#define AGENT_PATH_OPTION(text) TEXT_OPTION("agent-path", 0, text, "The pkgferry command on the host", "CMD")

/* By these the driver passes a host's settings to the pkgferry there; see node_configure(). */
gboolean options_take_node(const char *name, const char *value, void *data, GError **error);
/* clang-format off */
#define NODE_OPTIONS \
	{ "scratch", 0, G_OPTION_FLAG_HIDDEN | G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, options_take_node }, \
	{ "cluster", 0, G_OPTION_FLAG_HIDDEN | G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, options_take_node }
/* clang-format on */

typedef struct {
	const char *operands; /* such as "JOB [FILE...]", which also says how many there may be; or NULL */
	const char *summary;
} Usage;

/* Parses a command's arguments and answers --help. Returns the operands, or NULL. `more` is a second list
 * of options, such as those that commands share, or NULL. */
GStrv options_parse(char **argv, const Usage *usage, const GOptionEntry *entries, const GOptionEntry *more,
		    GError **error);

/* The same with the options that `build` shares with `plan` and `replay`. What follows "--" is for makepkg.
 */
bool options_parse_build(char **argv, const Usage *usage, const GOptionEntry *more, BuildOptions *options,
			 GError **error);

/* clang-format off */
#define FARM_OPTIONS(options) \
	TEXT_OPTION("local-repo", 0, (options).local_repo, \
		    "A pacman repository here, to build against and to add results to", "DIR"), \
	FLAG_OPTION("rebuild", 0, (options).rebuild, "Leave out no recipe that a repository holds"), \
	FLAG_OPTION("retry-failed", 0, (options).retry_failed, \
		    "With --detach, also build failures whose inputs have not changed"), \
	TEXT_OPTION("notify", 0, (options).notify, \
		    "Pipe a JSON summary to this command when a package starts or stops failing", "CMD"), \
	{ "slots", 0, 0, G_OPTION_ARG_INT, &(options).slots, \
	  "Jobs at once on a host that has no Slots setting (default: 1)", "N" }
/* clang-format on */

/* What `doctor` and `host` share. */
typedef struct {
	char *profile, *arch, *agent_path;
	gboolean json;
} ExamineOptions;

GStrv options_parse_examine(char **argv, const Usage *usage, const GOptionEntry *own, ExamineOptions *options,
			    GError **error);
void examine_options_clear(ExamineOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExamineOptions, examine_options_clear)

bool options_check_ports(const char *ports, GError **error);
bool options_check_arch(const char *arch, GError **error); /* NULL passes */

/* argv[0] is the command's whole name, such as "port check". It returns the exit status, or sets the error,
 * which main() prints and turns into one. */
typedef int CommandFunction(char **argv, GError **error);

typedef struct {
	const char *name;
	const char *summary; /* NULL hides it */
	CommandFunction *run;
} Command;

typedef struct {
	const Command *commands; /* up to a NULL name */
	const char *summary;	 /* or NULL */
	bool has_footer;	 /* its help points to that of its commands */
} CommandGroup;

/* Runs the command that arguments[0] names, and answers --help. `parent` is NULL for pkgferry's own. */
int options_dispatch(const CommandGroup *group, const char *parent, char **arguments, GError **error);
