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

char *submitted_recall(const char *id, const char *key)
{
	g_autofree char *path = note_path(id);
	g_autoptr(json_t) note = document_load(path, NOTE_SIZE_LIMIT, NULL);

	return g_strdup(document_string(note, key));
}

static void note_text(const char *id, const char *key, const char *text)
{
	g_autofree char *path = note_path(id);
	g_autofree char *folder = g_path_get_dirname(path);
	g_autoptr(json_t) note = document_load(path, NOTE_SIZE_LIMIT, NULL);

	if (!note)
		note = json_pack("{si ss}", "format", NOTE_FORMAT, "job", id);
	document_set_string(note, key, text);
	if (text && g_utf8_validate(text, -1, NULL) && folder_make(folder, NULL))
		document_save(note, path, NULL);
}

void submitted_note(const char *id, const char *key, const char *folder)
{
	g_autofree char *absolute = folder ? g_canonicalize_filename(folder, NULL) : NULL;

	note_text(id, key, absolute);
}

void submitted_remember(const char *id, const Host *host, const char *output)
{
	submitted_note(id, "output", output);
	note_text(id, "agent_path", host->agent_path);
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
	g_autofree char *remembered = submitted_recall(id, "agent_path");
	return host_find(job_id_host(id), agent_path ? agent_path : remembered, error);
}
