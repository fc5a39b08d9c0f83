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

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	bool json = asks_for_json(argv);

	/* libarchive needs this for UTF-8 file names. Messages and numbers stay the same everywhere. */
	setlocale(LC_CTYPE, "C.UTF-8");
	int status = commands_dispatch(argc, argv, &error);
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
