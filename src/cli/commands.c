#include "cli/commands.h"

#include <stdio.h>

#include "cli/devtools.h"

static const struct {
	const char *name;
	const char *summary; /* NULL for what pkgferry alone calls */
	CommandFunction *run;
} commands[] = {
	{ "build", "Build recipes in a clean root, here or on a host", cmd_build },
	{ "jobs", "List a host's jobs", cmd_jobs },
	{ "attach", "Follow a job to its end and fetch its results", cmd_attach },
	{ "log", "Print a job's log", cmd_log },
	{ "cancel", "Stop a job", cmd_cancel },
	{ "shell", "Open a shell in a failed job's build tree", cmd_shell },
	{ "port", "Check, edit and refresh port patches", cmd_port },
	{ "verify", "Check the files beside a record against its hashes", cmd_verify },
	{ "plan", "Order recipes by their dependencies", cmd_plan },
	{ "diagnose", "Explain a build log or a CMake cache", cmd_diagnose },
	{ "replay", "Build again exactly as a record, bundle or package says", cmd_replay },
	{ "bundle", "Pack a build into one file that replays anywhere", cmd_bundle },
	{ "diff", "List what changed between two records or CMake caches", cmd_diff },
	{ "report", "Write a static status page from records", cmd_report },
	{ "targets", "List and check the GPU code in packages and files", cmd_targets },
	{ "host", "Add, list and check build hosts", cmd_host },
	{ "doctor", "Try whether this machine can build, and name each fix", cmd_doctor },
	{ "gc", "Remove old jobs and what nothing needs from the cache", cmd_gc },
	{ "agent", NULL, cmd_agent },
	{ "job", NULL, cmd_job },
	{ NULL },
};

static void print_help(FILE *stream)
{
	fputs("Usage: pkgferry COMMAND [OPTION...]\n\n"
	      "Builds PKGBUILDs for other architectures, here or on hosts reached by ssh.\n\nCommands:\n",
	      stream);
	for (size_t i = 0; commands[i].name; i++)
		if (commands[i].summary)
			fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
	fputs("\n'pkgferry COMMAND --help' lists a command's options.\n", stream);
}

int commands_dispatch(int argc, char **argv, GError **error)
{
	if (devtools_is_command(argv[0]))
		return devtools_run(argc, argv, error);
	if (argc < 2) {
		print_help(stderr);
		return ERROR_INPUT;
	}
	if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h") || g_str_equal(argv[1], "help")) {
		print_help(stdout);
		return 0;
	}
	if (g_str_equal(argv[1], "--version")) {
		puts("pkgferry " PKGFERRY_VERSION);
		return 0;
	}
	for (size_t i = 0; commands[i].name; i++)
		if (g_str_equal(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1, error);
	return error_set(error, ERROR_INPUT, "unknown command '%s'\n'pkgferry --help' lists the commands.",
			 argv[1]);
}
