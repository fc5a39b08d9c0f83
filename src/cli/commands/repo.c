#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "repo/signing.h"
#include "repo/upkeep.h"
#include "root/backdrop.h"

#define PROFILE_OPTION(text)                                                                                 \
	TEXT_OPTION("profile", 'p', text, "Its repositories may provide what the packages need", "NAME")
#define SIGN_OPTION(flag) FLAG_OPTION("sign", 0, flag, "Sign the packages and the database with $GPGKEY")

/* With `to`, it publishes. */
static int run_check(const char *folder, const char *to, const char *profile, bool sign, bool json,
		     GError **error)
{
	g_autoptr(Console) console = console_new(stderr);
	g_autoptr(Backdrop) backdrop =
		profile ? backdrop_new(profile, console_reporter(console), error) : NULL;

	if ((profile && !backdrop) || (sign && !signing_check_key(error)))
		return ERROR_INPUT;

	g_autoptr(json_t) report =
		to ? repo_publish(folder, to, backdrop, sign ? signing_chosen_key() : NULL, error)
		   : repo_check(folder, backdrop, error);
	console_settle(console);
	if (!report)
		return ERROR_HOST;
	if (json)
		print_json(report);
	else
		repo_print_check(report, to);
	return repo_report_is_ok(report) ? 0 : ERROR_FAILED;
}

static int check(char **argv, GError **error)
{
	const Usage usage = { "DIR",
			      "Finds what would keep a repository's packages from being installed or run." };
	g_autofree char *profile = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = { PROFILE_OPTION(profile), JSON_OPTION(json), { NULL } };
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	return operands ? run_check(*operands, NULL, profile, false, json, error) : ERROR_INPUT;
}

static int publish(char **argv, GError **error)
{
	const Usage usage = {
		"FROM TO",
		"Moves all packages of one repository into another, if the result passes the check."
	};
	g_autofree char *profile = NULL;
	gboolean sign = FALSE, json = FALSE;
	const GOptionEntry entries[] = {
		PROFILE_OPTION(profile), SIGN_OPTION(sign), JSON_OPTION(json), { NULL }
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	return operands ? run_check(operands[0], operands[1], profile, sign, json, error) : ERROR_INPUT;
}

static int show(const json_t *report, bool json, bool is_dry_run)
{
	if (report && json)
		print_json(report);
	else if (report)
		repo_print_changes(report, is_dry_run);
	return report ? 0 : ERROR_HOST;
}

static int change(char **argv, const Usage *usage, typeof(repo_add) *apply, GError **error)
{
	gboolean sign = FALSE, json = FALSE;
	const GOptionEntry entries[] = { SIGN_OPTION(sign), JSON_OPTION(json), { NULL } };
	g_auto(GStrv) operands = options_parse(argv, usage, entries, NULL, error);

	if (!operands || (sign && !signing_check_key(error)))
		return ERROR_INPUT;

	g_autoptr(json_t) report = apply(*operands, (const char *const *)operands + 1,
					 sign ? signing_chosen_key() : NULL, error);
	return show(report, json, false);
}

static int add(char **argv, GError **error)
{
	return change(argv,
		      &(Usage){ "DIR FILE...",
				"Copies packages into a repository, in place of those of their names." },
		      repo_add, error);
}

static int take_out(char **argv, GError **error)
{
	return change(argv, &(Usage){ "DIR NAME...", "Takes packages out of a repository's database." },
		      repo_remove, error);
}

static int prune(char **argv, GError **error)
{
	const Usage usage = { "DIR",
			      "Deletes the package files that a repository's database no longer lists." };
	gboolean dry_run = FALSE, json = FALSE;
	int keep = 0;
	const GOptionEntry entries[] = {
		{ "keep", 0, 0, G_OPTION_ARG_INT, &keep, "Spare the newest N of each package (default: 0)",
		  "N" },
		FLAG_OPTION("dry-run", 'n', dry_run, "List what would go, and remove nothing"),
		JSON_OPTION(json),
		{ NULL },
	};
	g_auto(GStrv) operands = options_parse(argv, &usage, entries, NULL, error);

	if (!operands)
		return ERROR_INPUT;
	if (keep < 0)
		return error_set(error, ERROR_INPUT, "--keep %d is not a count\nGive 0 or more.", keep);

	g_autoptr(json_t) report = repo_prune(*operands, keep, dry_run, error);
	return show(report, json, dry_run);
}

int cmd_repo(char **argv, GError **error)
{
	static const Command commands[] = {
		{ "check", "Find missing dependencies and libraries, conflicts and damage", check },
		{ "publish", "Move a checked set of packages into a public repository", publish },
		{ "add", "Add package files", add },
		{ "remove", "Take packages out of the database", take_out },
		{ "prune", "Delete the files of earlier versions", prune },
		{ NULL },
	};

	return options_dispatch(&(CommandGroup){ commands }, *argv, argv + 1, error);
}
