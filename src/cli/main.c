#include <locale.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/view/print.h"

static bool asks_for_json(char **argv)
{
	for (; *argv && !g_str_equal(*argv, "--"); argv++)
		if (g_str_equal(*argv, "--json"))
			return true;
	return false;
}

#define COMMAND_ROW(name, summary) { #name, summary, cmd_##name },

static int run(char **argv, GError **error)
{
	static const Command commands[] = { COMMANDS(COMMAND_ROW){ NULL } };
	static const CommandGroup group = {
		commands, .has_footer = true,
		.summary = "Builds PKGBUILDs for other architectures, here or on hosts reached by ssh."
	};
	const char *word = *argv && argv[1] ? argv[1] : "";

	if (*argv && g_str_has_suffix(*argv, DEVTOOLS_SUFFIX))
		return devtools_run(argv, error);
	if (g_str_equal(word, "--version")) {
		puts("pkgferry " PKGFERRY_VERSION);
		return 0;
	}
	return options_dispatch(
		&group, NULL, g_str_equal(word, "help") ? (char **)STRINGS("--help") : argv + (*argv != NULL),
		error);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
	g_autoptr(GError) error = NULL;
	bool json = asks_for_json(argv);

	/* libarchive needs this for UTF-8 file names. Messages and numbers stay the same everywhere. */
	setlocale(LC_CTYPE, "C.UTF-8");
	int status = run(argv, &error);
	/* errno no longer tells why an earlier write failed. */
	if (!error && (fflush(stdout) != 0 || ferror(stdout)))
		error_set(&error, ERROR_HOST,
			  "cannot write to standard output\nIts reader has left or its disk is full. The "
			  "command itself ran to its end.");
	if (!error)
		return status;

	status = error_exit_status(error);
	print_error(error->message);
	if (json) {
		g_autoptr(json_t) document = json_pack("{s{si so}}", "error", "status", status, "message",
						       document_new_string(error->message));
		print_json(document);
	}
	return status;
}
