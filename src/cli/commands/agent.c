#include "cli/commands.h"

#include <sys/prctl.h>

#include "agent/calls/calls.h"

int cmd_agent(char **argv, GError **error)
{
	const Usage usage = { NULL, "Serves a driver on standard input and output." };
	const GOptionEntry entries[] = { NODE_OPTIONS, { NULL } };
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	prctl(PR_SET_NAME, "pkgferry");
	return operands && agent_serve(error) ? 0 : ERROR_HOST;
}
