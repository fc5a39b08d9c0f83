#include "cli/options.h"

#include <stdio.h>

GStrv options_parse(char **argv, const Usage *usage, const GOptionEntry *entries, const GOptionEntry *more,
		    GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autofree char *command = g_strconcat("pkgferry ", argv[0], NULL);
	g_auto(GStrv) arguments = g_strdupv(argv);
	g_auto(GStrv) operands = NULL;
	g_autoptr(GError) fault = NULL;
	const GOptionEntry rest[] = {
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, usage->operands },
		{ NULL },
	};

	g_set_prgname(command);
	g_option_context_set_summary(context, usage->summary);
	if (entries)
		g_option_context_add_main_entries(context, entries, NULL);
	if (more)
		g_option_context_add_main_entries(context, more, NULL);
	g_option_context_add_main_entries(context, rest, NULL);
	if (!g_option_context_parse_strv(context, &arguments, &fault)) {
		error_set(error, ERROR_INPUT, "%s\n'%s --help' lists the options.", fault->message, command);
		return NULL;
	}

	int count = operands ? (int)g_strv_length(operands) : 0;
	if (count < usage->least || (usage->most >= 0 && count > usage->most)) {
		error_set(error, ERROR_INPUT, "too %s arguments\nUsage: %s [OPTION...] %s",
			  count < usage->least ? "few" : "many", command,
			  usage->operands ? usage->operands : "");
		return NULL;
	}
	return operands ? g_steal_pointer(&operands) : g_new0(char *, 1);
}

int options_run_subcommand(int argc, char **argv, const Subcommand *subcommands, GError **error)
{
	if (argc > 1 && (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"))) {
		printf("Usage: pkgferry %s COMMAND [OPTION...]\n\nCommands:\n", argv[0]);
		for (; subcommands->name; subcommands++)
			printf("  %-10s %s\n", subcommands->name, subcommands->summary);
		return 0;
	}
	for (; argc > 1 && subcommands->name; subcommands++) {
		if (!g_str_equal(argv[1], subcommands->name))
			continue;
		g_auto(GStrv) arguments = g_strdupv(argv + 1);
		g_free(arguments[0]);
		arguments[0] = g_strconcat(argv[0], " ", argv[1], NULL);
		return subcommands->run(arguments, error);
	}
	return error_set(error, ERROR_INPUT, "%s%s\n'pkgferry %s --help' lists the commands.",
			 argc > 1 ? "unknown command " : "a command is missing", argc > 1 ? argv[1] : "",
			 argv[0]);
}
