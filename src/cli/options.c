#include "cli/options.h"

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
