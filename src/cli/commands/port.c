#include "cli/commands.h"

#include <signal.h>
#include <unistd.h>

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "port/upkeep.h"

#define DEFAULT_ARCH "riscv64"

/* What check, edit and refresh all take. */
typedef struct {
	GStrv operands;
	char *ports;
	Profile *profile;
} PortArguments;

static void port_arguments_clear(PortArguments *arguments)
{
	g_strfreev(arguments->operands);
	g_free(arguments->ports);
	g_clear_pointer(&arguments->profile, profile_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PortArguments, port_arguments_clear)

static bool parse(char **argv, const Usage *usage, const GOptionEntry *more, PortArguments *arguments,
		  GError **error)
{
	g_autofree char *profile = NULL;
	g_autofree char *arch = NULL;
	const GOptionEntry entries[] = {
		TEXT_OPTION("ports", 0, arguments->ports, "The folder of port overlays", "DIR"),
		TEXT_OPTION("profile", 'p', profile, "The profile, which names the patch", "NAME"),
		TEXT_OPTION("arch", 'a', arch,
			    "Use this architecture's default profile (default: " DEFAULT_ARCH ")", "ARCH"),
		{ NULL },
	};

	if (!(arguments->operands = options_parse(argv, usage, entries, more, error)) ||
	    !options_check_ports(arguments->ports, error))
		return false;
	if (!*arguments->operands) {
		g_strfreev(arguments->operands);
		arguments->operands = g_strdupv((char **)STRINGS("."));
	}
	if (!profile && !(profile = profile_default_name(arch ? arch : DEFAULT_ARCH, error)))
		return false;
	arguments->profile = profile_load(profile, error);
	return arguments->profile != NULL;
}

static int check(char **argv, GError **error)
{
	const Usage usage = { "[DIR...]",
			      "Says which ports' patches apply to the recipes in or below these folders." };
	g_auto(PortArguments) arguments = { 0 };
	gboolean json = FALSE;
	const GOptionEntry more[] = { FLAG_OPTION("json", 0, json, "Print the verdicts as JSON"), { NULL } };

	if (!parse(argv, &usage, more, &arguments, error))
		return ERROR_INPUT;
	g_autoptr(json_t) report = port_check(arguments.profile, arguments.ports,
					      (const char *const *)arguments.operands, error);
	if (!report)
		return ERROR_HOST;
	if (json)
		print_json(report);
	else
		port_print_verdicts(port_check_verdicts(report));
	return port_check_is_ok(report) ? 0 : ERROR_FAILED;
}

static bool run_editor(const char *folder, GError **error)
{
	const char *editor =
		g_getenv("VISUAL") && *g_getenv("VISUAL") ? g_getenv("VISUAL") : g_getenv("EDITOR");
	g_autofree char *script = g_strconcat(editor && *editor ? editor : "vi", " \"$@\"", NULL);
	g_autofree char *file = g_build_filename(folder, "PKGBUILD", NULL);

	/* A script that has named no editor edits the folder by itself. */
	if (!(editor && *editor) && !isatty(STDIN_FILENO))
		return true;
	signal(SIGINT, SIG_IGN);
	int status = child_run_attached(&(Child){ STRINGS("sh", "-c", script, "editor", file) }, error);
	if (status > 0)
		error_set(error, ERROR_FAILED,
			  "the editor ended with status %d\nThe draft is kept in %s; set $EDITOR and run "
			  "this again.",
			  status, folder);
	return status == 0;
}

static int edit(char **argv, GError **error)
{
	const Usage usage = {
		"[DIR]",
		"Opens a copy of the recipe, with its port applied, in $EDITOR, and prints its folder."
	};
	g_auto(PortArguments) arguments = { 0 };
	g_autoptr(GString) notes = g_string_new(NULL);
	bool is_earlier;
	gboolean discard = FALSE;
	const GOptionEntry more[] = {
		FLAG_OPTION("discard", 0, discard, "Drop the edits that were not written back"), { NULL }
	};

	if (!parse(argv, &usage, more, &arguments, error))
		return ERROR_INPUT;
	g_autofree char *folder = port_edit(arguments.profile, arguments.ports, *arguments.operands, discard,
					    &is_earlier, notes, error);
	if (!folder)
		return ERROR_FAILED;
	if (is_earlier)
		print(stderr, HEADING(GREEN, "Going on with the earlier draft; --discard starts anew"));
	port_print_notes(notes);
	if (!run_editor(folder, error))
		return ERROR_FAILED;
	print(stdout, "%s\n", folder);
	fflush(stdout);
	print(stderr,
	      HEADING(GREEN,
		      "'pkgferry port refresh', with the same arguments, writes that folder's changes back"));
	return 0;
}

static int refresh(char **argv, GError **error)
{
	const Usage usage = {
		"[DIR]",
		"Writes the edits of 'port edit' to the port. Without any, fits its patch to today's recipe."
	};
	g_auto(PortArguments) arguments = { 0 };
	g_autoptr(GString) notes = g_string_new(NULL);

	if (!parse(argv, &usage, NULL, &arguments, error))
		return ERROR_INPUT;
	bool ok = port_refresh(arguments.profile, arguments.ports, *arguments.operands, notes, error);
	port_print_notes(notes);
	return ok ? 0 : ERROR_FAILED;
}

static int save(char **argv, GError **error)
{
	const Usage usage = {
		"JOB [NAME [FILE...]]",
		"Turns the edits in a failed job's sources into a patch that its port applies."
	};
	g_autofree char *agent_path = NULL;
	g_autofree char *ports = NULL;
	g_autofree char *recipe = NULL;
	const GOptionEntry entries[] = {
		TEXT_OPTION("ports", 0, ports, "The folder of port overlays (default: the job's)", "DIR"),
		TEXT_OPTION("recipe", 0, recipe, "The recipe's folder (default: the job's)", "DIR"),
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	if (!operands)
		return ERROR_INPUT;
	const char *const *files = operands[1] ? (const char *const *)operands + 2 : NULL;
	return session_save_port(&(PortSave){ operands[0], recipe, ports, operands[1], files }, agent_path,
				 error);
}

int cmd_port(char **argv, GError **error)
{
	static const Command commands[] = {
		{ "check", "Say which patches apply, need fuzz, are upstream or fail", check },
		{ "edit", "Open a recipe with its port applied", edit },
		{ "refresh", "Write the edits back to the port", refresh },
		{ "save", "Turn edits in a failed job's sources into a source patch", save },
		{ NULL },
	};

	return options_dispatch(&(CommandGroup){ commands }, *argv, argv + 1, error);
}
