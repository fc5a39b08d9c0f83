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

static void print_commands(FILE *stream, const CommandGroup *group, const char *prefix)
{
	fprintf(stream, "Usage: pkgferry %sCOMMAND [OPTION...]\n\n", prefix);
	if (group->summary)
		fprintf(stream, "%s\n\n", group->summary);
	fputs("Commands:\n", stream);
	for (const Command *command = group->commands; command->name; command++)
		if (command->summary)
			fprintf(stream, "  %-10s %s\n", command->name, command->summary);
	if (group->has_footer)
		fprintf(stream, "\n'pkgferry %sCOMMAND --help' lists a command's options.\n", prefix);
}

int options_dispatch(const CommandGroup *group, const char *parent, char **arguments, GError **error)
{
	g_autofree char *prefix = parent ? g_strconcat(parent, " ", NULL) : g_strdup("");
	const char *word = *arguments;

	if (!word || g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
		print_commands(word ? stdout : stderr, group, prefix);
		return word ? 0 : ERROR_INPUT;
	}
	for (const Command *command = group->commands; command->name; command++) {
		if (!g_str_equal(word, command->name))
			continue;
		g_auto(GStrv) argv = g_strdupv(arguments);
		g_free(argv[0]);
		argv[0] = g_strconcat(prefix, word, NULL);
		return command->run(argv, error);
	}
	return error_set(error, ERROR_INPUT,
			 "unknown command '%s%s'\n'pkgferry %s--help' lists the commands.", prefix, word,
			 prefix);
}
