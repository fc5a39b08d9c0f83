#include "driver/logs.h"

#include "base/files.h"
#include "driver/jobs.h"

static bool copy_job_log(const json_t *record, const char *output, const char *folder, GError **error)
{
	const char *name = document_text(json_object_get(record, "log"), "name");
	g_autofree char *from = g_build_filename(output, name, NULL);
	g_autofree char *to = g_build_filename(folder, name, NULL);

	return file_size(to) == file_size(from) ||
	       (folder_remove(to, error) && file_copy(from, to, 0644, error));
}

static bool is_log(const json_t *file)
{
	const char *name = document_text(file, "name");

	return file_name_is_plain(name) && *name != '.' && g_str_has_suffix(name, ".log") &&
	       digest_is_valid(document_text(file, "sha256"));
}

bool logs_deliver(Connection *connection, const json_t *record, const char *output, GError **error)
{
	const char *logdest = g_getenv("LOGDEST");
	const char *folder = logdest && *logdest ? logdest : output;

	if (!folder_make(folder, error) || !copy_job_log(record, output, folder, error))
		return false;
	document_each(file, json_object_get(record, "step_logs")) {
		const char *name = document_text(file, "name");
		g_autofree char *path = g_build_filename(folder, name, NULL);
		if (!is_log(file))
			return error_set(error, ERROR_HOST, "the host offers a file that is no log");
		json_t *call = json_pack("{ss ss ss}", "call", "fetch", "job", document_text(record, "job"),
					 "name", name);
		if (!jobs_download(connection, call, file, path, error))
			return false;
	}
	return true;
}
