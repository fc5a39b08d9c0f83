#include "driver/submitted.h"

#include "base/files.h"
#include "base/paths.h"
#include "base/request.h"

enum {
	NOTE_FORMAT = 1,
	NOTE_SIZE_LIMIT = 64 * 1024,
};

static char *note_path(const char *id)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_state("submitted", stem, NULL);
}

static char *recall(const char *id, const char *key)
{
	g_autofree char *path = note_path(id);
	g_autoptr(json_t) note = document_load(path, NOTE_SIZE_LIMIT, NULL);

	return g_strdup(document_string(note, key));
}

void submitted_remember(const char *id, const Host *host, const char *output)
{
	g_autofree char *path = note_path(id);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *absolute = g_canonicalize_filename(output, NULL);
	g_autoptr(json_t) note = json_pack("{si}", "format", NOTE_FORMAT);

	document_set_string(note, "output", g_utf8_validate(absolute, -1, NULL) ? absolute : NULL);
	document_set_string(note, "agent_path", host->agent_path);
	if (folder_make(folder, NULL))
		document_save(note, path, NULL);
}

char *submitted_output(const char *id)
{
	return recall(id, "output");
}

Host *submitted_host(const char *id, const char *agent_path, GError **error)
{
	if (!job_id_is_valid(id)) {
		error_set(error, ERROR_INPUT,
			  "'%s' is not a job's id\n'pkgferry jobs' lists them, as in "
			  "20261225-120000-a1b2c3@HOST.",
			  id);
		return NULL;
	}
	g_autofree char *remembered = recall(id, "agent_path");
	return host_find(job_id_host(id), agent_path ? agent_path : remembered, error);
}
