#include "cli/commands.h"

#include "cli/view/print.h"
#include "cli/view/results.h"
#include "driver/replay/replay.h"
#include "model/record.h"

static bool check_options(const BuildOptions *options, bool shell, GError **error)
{
	if (options->hosts && options->hosts[1])
		return error_set(error, ERROR_INPUT, "a replay runs on one host\nGive -H once.");
	if (shell && (options->json || options->detach))
		return error_set(error, ERROR_INPUT,
				 "--shell waits for a person\nLeave out --json and --detach.");
	return !options->operands[1] || g_file_test(options->operands[1], G_FILE_TEST_IS_DIR) ||
	       error_set(error, ERROR_INPUT, "there is no folder %s", options->operands[1]);
}

int cmd_replay(char **argv, GError **error)
{
	const Usage usage = {
		"RECORD|BUNDLE|PACKAGE|BUILDINFO [DIR]",
		"Builds again with the very packages, sources and settings of an earlier build, and "
		"compares.\n"
		"DIR is the recipe of a package, or a folder in which to look for a record's files.\n"
		"Results go to a new folder replay-JOB, unless -o is given."
	};
	g_auto(BuildOptions) options = { 0 };
	gboolean shell = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("allow-drift", 0, options.allow_drift,
			    "Take today's packages and sources where the old are gone"),
		FLAG_OPTION("shell", 0, shell, "If the build fails, open a shell in its tree"),
		{ NULL },
	};

	if (!options_parse_build(argv, &usage, entries, &options, error) ||
	    !check_options(&options, shell, error))
		return ERROR_INPUT;
	g_autoptr(Session) session = session_for_build(&options, error);
	g_auto(Replay) replay = { &options, session ? session->connection : NULL };
	g_auto(Submission) submission = { 0 };
	if (!session || !replay_prepare(&replay, &submission, error))
		return ERROR_INPUT;
	g_autoptr(json_t) record = session_run(session, &submission, options.detach, error);
	if (!record)
		return ERROR_HOST;

	g_autoptr(json_t) verdict = replay_verdict(&replay, record, submission.output);
	g_autoptr(json_t) document = json_pack("{s[O] sO?}", "jobs", record, "replay", verdict);
	if (verdict)
		replay_report(verdict, replay.past ? replay.past->record : NULL);
	if (options.json)
		print_json(document);
	if (shell && record_status(record) == STATUS_FAILED && record_environment(record))
		cmd_shell((char **)STRINGS("shell", record_job(record)), error);
	else if (shell)
		print(stderr, "    There is no failed build tree, so no shell.\n");
	return replay_exit_status(&replay, record, verdict);
}
