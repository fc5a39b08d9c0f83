#include "cli/commands.h"

#include <sys/prctl.h>

#include "agent/calls/calls.h"
#include "agent/launch/cluster.h"

int cmd_agent(char **argv, GError **error)
{
	const Usage usage = { NULL, "Serves a driver on standard input and output." };
	gboolean once = FALSE, feeds = FALSE;
	const GOptionEntry entries[] = {
		{ "once", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &once },
		{ "feed", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &feeds },
		NODE_OPTIONS,
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	prctl(PR_SET_NAME, "pkgferry");
	return operands && (once    ? agent_serve_node
			    : feeds ? cluster_feed
				    : agent_serve)(error)
		       ? 0
		       : ERROR_HOST;
}
