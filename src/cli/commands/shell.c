#include "cli/commands.h"

#include <signal.h>
#include <unistd.h>

#include "cli/commands/port_save.h"
#include "cli/view/console.h"
#include "driver/jobs/note.h"
#include "job/kept.h"
#include "model/request.h"

static int visit_here(const char *id, const char *twins, const char *const *command, GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(KeptJob) kept = kept_open(id, twins, console_reporter(console), error);

	if (!kept)
		return -1;
	if (!*command && isatty(STDIN_FILENO))
		reporter_step(console_reporter(console),
			      "This is the build tree of job %s. 'port-save NAME' turns your edits into a "
			      "port patch.",
			      id);
	console_settle(console);
	return kept_shell(kept, command, error);
}

/* Also for this machine: the visit enters a user namespace, in which ssh and gpg would not work after it. */
static int visit(const Host *host, const char *id, const char *twins, const char *const *command,
		 GError **error)
{
	g_autofree char *stem = job_id_stem(id);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	int status;

	g_strv_builder_add_many(builder, "shell", "--here", stem, twins ? "--twins" : NULL, twins, NULL);
	g_strv_builder_add(builder, "--");
	g_strv_builder_addv(builder, (const char **)command);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);
	g_auto(GStrv) argv = host_command(host, (const char *const *)arguments,
					  isatty(STDIN_FILENO) && isatty(STDOUT_FILENO), error);
	if (!argv)
		return -1;
	signal(SIGINT, SIG_IGN);
	bool ran = g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, NULL,
				NULL, NULL, NULL, &status, error);
	signal(SIGINT, SIG_DFL);
	if (ran && host->destination && child_exit_status(status) == 255)
		error_set(error, ERROR_HOST, "ssh to %s failed\nCheck that 'ssh %s' logs in.",
			  host_label(host), host->destination);
	return ran ? child_exit_status(status) : -1;
}

int cmd_shell(char **argv, GError **error)
{
	static const Usage usage = {
		"JOB [-- COMMAND...]",
		"Opens a shell, or runs a command, in the root and the build tree of a failed job.", 1, -1
	};
	g_autofree char *agent_path = NULL;
	g_autofree char *twins = NULL;
	g_autofree char *ports = NULL;
	gboolean here = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("twins", 0, twins, "Run native twins of emulated tools (default: as the job did)",
			    "auto|off|audit"),
		TEXT_OPTION("ports", 0, ports, "Where port-save writes (default: the job's)", "DIR"),
		{ "here", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &here },
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(Host) host = operands ? submitted_host(*operands, agent_path, error) : NULL;

	if (!host)
		return ERROR_INPUT;
	if (twins && !option_give(NULL, option_find("twins"), twins, error))
		return ERROR_INPUT;
	const char *const *command = (const char *const *)operands + 1;
	if (here)
		return visit_here(*operands, twins, command, error);
	int status = visit(host, *operands, twins, command, error);
	if (status != KEPT_SAVE_STATUS)
		return status;
	return port_save(&(PortSave){ *operands, agent_path, .ports = ports, .from_shell = true }, error)
		       ? 0
		       : ERROR_FAILED;
}
