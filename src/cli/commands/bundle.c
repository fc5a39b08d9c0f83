#include "cli/commands.h"

#include "base/files.h"
#include "cli/session.h"
#include "cli/view/print.h"
#include "driver/replay/bundle.h"
#include "model/public_record.h"
#include "model/record.h"

int cmd_bundle(char **argv, GError **error)
{
	const Usage usage = { "RECORD [DIR]",
			      "Packs a build into one file that replays on an empty cache with no network.\n"
			      "DIR is a further folder in which to look for its files." };
	g_autofree char *output = NULL;
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		TEXT_OPTION("output", 'o', output, "The file to write (default: NAME-JOB.ferry.tar)", "FILE"),
		FLAG_OPTION("json", 0, json, "Print its path and size as JSON"),
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(Session) session = paths ? session_new(host_find(NULL, NULL, error), true) : NULL;
	g_autoptr(PastBuild) past =
		session ? replay_bundle_or_record(*paths, session->reporter, error) : NULL;

	if (!past)
		return ERROR_INPUT;
	if (!output)
		output = record_file_name(past->record, ".ferry.tar");
	if (g_file_test(output, G_FILE_TEST_IS_DIR) || g_str_has_suffix(output, ".ferry.json"))
		return error_set(error, ERROR_INPUT,
				 "%s is a folder or a record\nGive -o the name of a new file.", output);
	if (paths[1])
		g_ptr_array_add(past->folders, g_strdup(paths[1]));
	if (!record_has_root(past->record))
		reporter_warn(
			session->reporter,
			"the job ended before its root was whole, so its replay needs the repositories");
	int count = replay_bundle_write(past, session->connection, output, error);
	if (count < 0)
		return ERROR_HOST;

	g_autofree char *size = g_format_size(file_size(output));
	g_autoptr(json_t) document = json_pack("{so sI si}", "path", document_new_string(output), "size",
					       (json_int_t)file_size(output), "files", count);
	reporter_step(session->reporter, "Wrote %s: %d files, %s", output, count, size);
	if (json)
		print_json(document);
	return 0;
}
