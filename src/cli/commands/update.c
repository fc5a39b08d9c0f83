#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/update/update.h"

static int show(const json_t *lag, bool json)
{
	if (json)
		print_json(lag);
	else
		lag_print(lag);
	document_each(entry, lag_packages(lag))
		if (lag_entry_fetch_status(entry) == FETCH_FAILED)
			return ERROR_FAILED;
	return 0;
}

int cmd_update(char **argv, GError **error)
{
	const Usage usage = { "[PKGBASE...]",
			      "Lists what a port lacks of its upstream, and fetches the recipes for it." };
	g_autofree char *port_name = NULL;
	g_autofree char *upstream_name = NULL;
	g_autofree char *local_repo = NULL;
	g_autofree char *ports = NULL;
	g_autofree char *fetch = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("profile", 'p', port_name, "The port's profile", "NAME"),
		TEXT_OPTION("upstream", 0, upstream_name, "The profile that it follows, such as arch-x86_64",
			    "NAME"),
		TEXT_OPTION("local-repo", 0, local_repo, "A repository here that counts as the port's",
			    "DIR"),
		TEXT_OPTION("ports", 0, ports, "The folder of port overlays, with its blacklist.txt", "DIR"),
		TEXT_OPTION("fetch", 0, fetch, "Bring the recipes that are due into DIR, from git", "DIR"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) pkgbases = options_parse(argv, &usage, entries, NULL, error);

	if (!pkgbases || (ports && !options_check_ports(ports, error)))
		return ERROR_INPUT;
	if (!port_name || !upstream_name)
		return error_set(error, ERROR_INPUT,
				 "update compares two profiles\nName them, as in -p arch-riscv64 --upstream "
				 "arch-x86_64.");
	if ((fetch && !*fetch) || (local_repo && !*local_repo))
		return error_set(error, ERROR_INPUT,
				 "--fetch and --local-repo cannot be empty\nName a folder.");

	g_autoptr(Profile) profile = profile_load(port_name, error);
	g_autoptr(Profile) upstream = profile ? profile_load(upstream_name, error) : NULL;
	if (!upstream)
		return ERROR_INPUT;

	const UpdateSettings settings = { profile, upstream, local_repo,
					  ports,   fetch,    (const char *const *)pkgbases };
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(json_t) lag = update_run(&settings, console_reporter(console), error);
	console_settle(console);
	return lag ? show(lag, json) : ERROR_HOST;
}
