#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/twins/orders.h"
#include "driver/twins/overview.h"

int cmd_twins(char **argv, GError **error)
{
	const Usage usage = { "[PACKAGE...]", "Shows which tools of the base root and of these packages run "
					      "natively, and why the others do not." };
	g_auto(BuildOptions) options = { 0 };
	g_autofree char *host = NULL;
	gboolean makes = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("host", 'H', host,
			    "An ssh destination or a configured host (default: this machine)", "DEST"),
		AGENT_PATH_OPTION(options.agent_path),
		TEXT_OPTION("profile", 'p', options.profile, "A profile's name or folder", "NAME"),
		TEXT_OPTION("arch", 'a', options.arch, "Use this architecture's default profile", "ARCH"),
		LIST_OPTION("install", 'I', options.install,
			    "Install this package file in the root; repeatable", "FILE"),
		TEXT_OPTION("local-repo", 0, options.local_repo,
			    "Install the tools of this pacman repository", "DIR"),
		TEXT_OPTION("ports", 0, options.ports,
			    "The folder of port overlays, for the toolchain's patches", "DIR"),
		FLAG_OPTION("make", 0, makes, "Make the twins that are missing, and wait for them"),
		JSON_OPTION(options.json),
		{ NULL },
	};

	options.operands = options_parse(argv, &usage, entries, NULL, error);
	if (!options.operands || (options.ports && !options_check_ports(options.ports, error)) ||
	    !options_check_arch(options.arch, error))
		return ERROR_INPUT;
	/* The logs go to standard error. */
	g_autoptr(Session) session = session_new(host_find(host, options.agent_path, error), true);
	g_autoptr(json_t) twins =
		session ? twins_overview(&options, makes, session->connection, error) : NULL;
	if (!twins)
		return ERROR_HOST;
	console_settle(session->console);
	if (options.json)
		print_json(twins);
	else
		twins_print(twins);
	document_each(outcome, makes ? twins_orders(twins) : NULL)
		if (outcome_state(outcome) != SUPPLY_MADE)
			return ERROR_FAILED;
	return 0;
}
