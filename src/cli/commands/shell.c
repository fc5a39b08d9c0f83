#include "cli/commands.h"

#include <unistd.h>

#include "agent/launch/cluster.h"
#include "agent/launch/launcher.h"
#include "base/settings.h"
#include "cli/session.h"
#include "driver/jobs/note.h"
#include "job/kept.h"

static int visit_tree(json_t *record, const ShellVisit *visit, GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(KeptJob) kept = kept_open(record, visit->twins, console_reporter(console), error);
	g_auto(GStrv) names = settings_split(visit->packages);

	if (!kept || !kept_add_tools(kept, (const char *const *)names, error))
		return -1;
	if (!*visit->command && isatty(STDIN_FILENO))
		reporter_step(console_reporter(console),
			      "This is the build tree of job %s. 'port-save NAME' turns your edits into a "
			      "port patch.",
			      visit->id);
	console_settle(console);
	return kept_shell(kept, visit->command, error);
}

static int visit_here(const ShellVisit *visit, GError **error)
{
	g_autoptr(json_t) record = launcher_record(visit->id, error);
	g_auto(GStrv) arguments = kept_tree_arguments(visit);

	if (!record)
		return -1;
	return cluster_node_of(record) ? cluster_visit(record, (const char *const *)arguments, error)
				       : visit_tree(record, visit, error);
}

int cmd_shell(char **argv, GError **error)
{
	const Usage usage = {
		"JOB [-- COMMAND...]",
		"Opens a shell, or runs a command, in the root and the build tree of a failed job."
	};
	g_autofree char *agent_path = NULL;
	g_autofree char *twins = NULL;
	g_autofree char *ports = NULL;
	g_auto(GStrv) with = NULL;
	gboolean here = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("twins", 0, twins, "Run native twins of emulated tools (default: as the job did)",
			    "auto|off|audit"),
		LIST_OPTION("with", 0, with, "Add these packages, such as gdb,strace", "PKG,..."),
		TEXT_OPTION("ports", 0, ports, "Where port-save writes (default: the job's)", "DIR"),
		{ "here", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &here },
		NODE_OPTIONS,
		AGENT_PATH_OPTION(agent_path),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(Host) host = operands ? submitted_host(*operands, agent_path, error) : NULL;

	if (!host)
		return ERROR_INPUT;
	if (twins && !option_give(NULL, option_find("twins"), twins, error))
		return ERROR_INPUT;
	g_autofree char *packages = with ? g_strjoinv(",", with) : NULL;
	const ShellVisit visit = { *operands, twins, packages, (const char *const *)operands + 1 };
	if (here)
		return visit_here(&visit, error);
	int status = kept_tree_visit(host, &visit, error);
	if (status != KEPT_SAVE_STATUS)
		return status;
	return session_save_port(&(PortSave){ *operands, .ports = ports, .from_shell = true }, agent_path,
				 error);
}
