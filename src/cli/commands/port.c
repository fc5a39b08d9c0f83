#include "cli/commands.h"

#include <signal.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/commands/port_check.h"
#include "cli/commands/port_save.h"
#include "cli/view/print.h"
#include "port/draft.h"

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

	if (!(arguments->operands = options_parse(argv, usage, entries, more, error)))
		return false;
	if (!arguments->ports || !g_file_test(arguments->ports, G_FILE_TEST_IS_DIR))
		return error_set(error, ERROR_INPUT,
				 "%s%s\nGive --ports the folder that has one folder for each pkgbase.",
				 arguments->ports ? "there is no folder " : "--ports is missing",
				 arguments->ports ? arguments->ports : "");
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
	static const Usage usage = {
		"[DIR...]", "Says which ports' patches apply to the recipes in or below these folders.", 0, -1
	};
	g_auto(PortArguments) arguments = { 0 };
	gboolean json = FALSE;
	const GOptionEntry more[] = { FLAG_OPTION("json", 0, json, "Print the verdicts as JSON"), { NULL } };

	if (!parse(argv, &usage, more, &arguments, error))
		return ERROR_INPUT;
	return port_check(arguments.profile, arguments.ports, (const char *const *)arguments.operands, json,
			  error);
}

static char *port_of(const PortArguments *arguments)
{
	g_autofree char *pkgbase = port_pkgbase_of(*arguments->operands);

	return g_build_filename(arguments->ports, pkgbase, NULL);
}

static bool open_draft(const PortArguments *arguments, const char *port, const char *draft, GError **error)
{
	g_autoptr(GString) notes = g_string_new(NULL);
	PatchVerdict verdict;

	if (!port_draft_open(arguments->profile, *arguments->operands, port, draft, &verdict, notes, error))
		return false;
	port_print_notes(notes);
	return true;
}

static bool run_editor(const char *folder, GError **error)
{
	const char *editor =
		g_getenv("VISUAL") && *g_getenv("VISUAL") ? g_getenv("VISUAL") : g_getenv("EDITOR");
	g_autofree char *script = g_strconcat(editor && *editor ? editor : "vi", " \"$@\"", NULL);
	g_autofree char *file = g_build_filename(folder, "PKGBUILD", NULL);
	int status;

	/* A script that has named no editor edits the folder by itself. */
	if (!(editor && *editor) && !isatty(STDIN_FILENO))
		return true;
	signal(SIGINT, SIG_IGN);
	if (!g_spawn_sync(NULL, (char **)STRINGS("sh", "-c", script, "editor", file), NULL,
			  G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, NULL, NULL, NULL, NULL, &status,
			  error))
		return false;
	return child_exit_status(status) == 0 || error_set(error, ERROR_FAILED,
							   "the editor ended with status %d\nThe draft is "
							   "kept in %s; set $EDITOR and run this again.",
							   child_exit_status(status), folder);
}

static int edit(char **argv, GError **error)
{
	static const Usage usage = {
		"[DIR]",
		"Opens a copy of the recipe, with its port applied, in $EDITOR, and prints its folder.", 0, 1
	};
	g_auto(PortArguments) arguments = { 0 };
	gboolean discard = FALSE;
	const GOptionEntry more[] = {
		FLAG_OPTION("discard", 0, discard, "Drop the edits that were not written back"), { NULL }
	};

	if (!parse(argv, &usage, more, &arguments, error))
		return ERROR_INPUT;
	g_autofree char *port = port_of(&arguments);
	g_autofree char *draft = port_draft_path(arguments.profile, port);
	g_autofree char *folder = g_build_filename(draft, "edit", NULL);
	if ((discard || !port_draft_has_edits(arguments.profile, draft)) && !folder_remove(draft, error))
		return ERROR_HOST;
	if (file_exists(draft))
		print(stderr, GREEN "==>" PLAIN BOLD
				    " Going on with the earlier draft; --discard starts anew" PLAIN "\n");
	else if (!open_draft(&arguments, port, draft, error))
		return ERROR_FAILED;
	if (!run_editor(folder, error))
		return ERROR_FAILED;
	print(stdout, "%s\n", folder);
	fflush(stdout);
	print(stderr, GREEN
	      "==>" PLAIN BOLD
	      " 'pkgferry port refresh', with the same arguments, writes that folder's changes back" PLAIN
	      "\n");
	return 0;
}

/* The draft that this needs is its own, so that a refusal leaves none behind. */
static bool refit(const PortArguments *arguments, const char *port, GString *notes, GError **error)
{
	g_autoptr(Scratch) scratch = scratch_new(g_get_tmp_dir(), error);
	g_autofree char *draft = scratch ? g_build_filename(scratch, "draft", NULL) : NULL;
	PatchVerdict verdict;

	if (!draft ||
	    !port_draft_open(arguments->profile, *arguments->operands, port, draft, &verdict, notes, error))
		return false;
	if (verdict != PATCH_FAILS)
		return port_draft_save(arguments->profile, draft, port, notes, error);
	port_print_notes(notes);
	return error_set(error, ERROR_FAILED,
			 "the patch in %s does not apply to %s, and is unchanged\n"
			 "'pkgferry port edit' applies what fits, and leaves the rest in .rej files.",
			 port, *arguments->operands);
}

static int refresh(char **argv, GError **error)
{
	static const Usage usage = {
		"[DIR]",
		"Writes the edits of 'port edit' to the port. Without any, fits its patch to today's recipe.",
		0, 1
	};
	g_auto(PortArguments) arguments = { 0 };
	g_autoptr(GString) notes = g_string_new(NULL);

	if (!parse(argv, &usage, NULL, &arguments, error))
		return ERROR_INPUT;
	g_autofree char *port = port_of(&arguments);
	g_autofree char *draft = port_draft_path(arguments.profile, port);
	bool has_edits = port_draft_has_edits(arguments.profile, draft);
	PatchVerdict verdict = PATCH_EXACT;

	/* The recipe may have changed since the draft began. */
	if (has_edits ? !port_draft_save(arguments.profile, draft, port, notes, error) ||
				!port_patch_check(arguments.profile, *arguments.operands, port, &verdict,
						  notes, error)
		      : !refit(&arguments, port, notes, error) || !folder_remove(draft, error))
		return ERROR_FAILED;
	port_print_notes(notes);
	if (verdict < PATCH_UPSTREAM)
		return 0;
	g_set_error(error, FERRY_ERROR, ERROR_FAILED,
		    "the port has your edits, but the recipe has changed since the draft began and they do "
		    "not fit it\nGo on with 'pkgferry port edit'.");
	return ERROR_FAILED;
}

static int save(char **argv, GError **error)
{
	static const Usage usage = {
		"JOB [NAME [FILE...]]",
		"Turns the edits in a failed job's sources into a patch that its port applies.", 1, -1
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

	return operands && port_save(&(PortSave){ operands[0], agent_path, recipe, ports, operands[1],
						  operands[1] ? (const char *const *)operands + 2 : NULL },
				     error)
		       ? 0
		       : ERROR_FAILED;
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
