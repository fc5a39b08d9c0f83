#include "cli/commands.h"

#include "base/interrupt.h"
#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/farm/entry.h"

static int build_alone(const BuildOptions *options, GError **error)
{
	g_autoptr(Session) session = session_for_build(options, error);
	g_auto(Submission) submission = { 0 };

	if (!session || !submission_prepare(&submission, options, session->connection, error))
		return ERROR_INPUT;
	json_t *record = session_run(session, &submission, options->detach, error);
	g_autoptr(json_t) records = json_pack("[o]", record);
	if (!records || !submission_publish(&submission, options, record, session->reporter, error))
		return ERROR_HOST;
	return session_conclude(options->json, records);
}

static int build_in_farm(const BuildOptions *options, GError **error)
{
	g_autoptr(json_t) records = json_array();
	g_autoptr(GError) interrupt = NULL;

	if (options->slots < 0)
		return error_set(error, ERROR_INPUT, "--slots cannot be %d\nGive a positive number.",
				 options->slots);
	Console *console = console_new(options->json || options->detach ? stderr : stdout);
	FarmDisplay display = farm_display(console, options->json ? records : NULL);
	g_autoptr(json_t) plan = farm_build(options, &display.observer, error);
	console_free(console);
	if (!plan)
		return ERROR_HOST;

	int status = plan_print_outcome(plan);
	g_autoptr(json_t) document = json_pack("{sO sO}", "jobs", records, "plan", plan);
	if (options->json)
		print_json(document);
	else if (options->detach)
		plan_print_open_jobs(plan);
	return interrupt_check(&interrupt) ? status : error_exit_status(interrupt);
}

int cmd_build(char **argv, GError **error)
{
	const Usage usage = {
		"[DIR...] [-- MAKEPKG-ARGS]",
		"Builds the recipe in each folder in a clean root, in the order of their dependencies."
	};
	g_auto(BuildOptions) options = { 0 };
	const GOptionEntry entries[] = {
		TEXT_OPTION("resume", 0, options.resume,
			    "Go on in the root and the build tree of a failed job", "JOB"),
		FLAG_OPTION("add-resumed", 0, options.add_resumed,
			    "Add the packages of --resume to --local-repo"),
		FARM_OPTIONS(options),
		{ NULL },
	};

	if (!options_parse_build(argv, &usage, entries, &options, error))
		return ERROR_INPUT;
	if (options.add_resumed && (!options.resume || !options.local_repo || options.detach))
		return error_set(error, ERROR_INPUT,
				 "--add-resumed needs --resume and --local-repo, and has to wait for the "
				 "job\nGive both, and leave out --detach.");
	return farm_is_wanted(&options) ? build_in_farm(&options, error) : build_alone(&options, error);
}
