#include "cli/commands.h"

#include "cli/view/print.h"
#include "driver/jobs/output.h"
#include "model/record.h"

int cmd_verify(char **argv, GError **error)
{
	const Usage usage = { "RECORD",
			      "Checks the log and the packages beside a record against its hashes." };
	gboolean json = FALSE;
	const GOptionEntry entries[] = {
		FLAG_OPTION("json", 0, json, "Print the verdicts as JSON"),
		{ NULL },
	};
	g_auto(GStrv) paths = options_parse(argv, &usage, entries, NULL, error);
	g_autoptr(json_t) record = paths ? record_load(*paths, error) : NULL;
	g_autoptr(json_t) verdicts = json_array();
	bool all_ok = true;

	if (!record)
		return ERROR_INPUT;
	if (!record_is_finished(record))
		return error_set(error, ERROR_INPUT,
				 "%s is of an unfinished job\nFetch its results with 'pkgferry attach'.",
				 *paths);
	g_autofree char *folder = g_path_get_dirname(*paths);
	g_autoptr(json_t) files = record_files(record);
	files_each(file, files) {
		const char *verdict = output_verify(folder, record, &file);
		bool ok = g_str_equal(verdict, "ok");
		all_ok &= ok;
		json_array_append_new(verdicts, json_pack("{ss ss}", "name", file.name, "status", verdict));
		if (!json)
			print(stdout, "%s%-8s" PLAIN "%s\n", ok ? GREEN : RED, verdict, file.name);
	}
	g_autoptr(json_t) document = json_pack("{sb sO}", "ok", all_ok, "files", verdicts);
	if (json)
		print_json(document);
	if (all_ok)
		return 0;
	g_autofree char *message = g_strdup_printf(
		"some files do not match the record\nFetch them again with: pkgferry attach %s",
		record_job(record));
	print_error(message);
	return ERROR_HOST;
}
