#include "driver/jobs/note.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/options.h"
#include "model/profile.h"
#include "model/record.h"
#include "model/request.h"
#include "repo/signing.h"

enum {
	NOTE_FORMAT = 2,
	NOTE_SIZE_LIMIT = 1024 * 1024,
};

static char *note_path(const char *kind, const char *id)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_state(kind, stem, NULL);
}

/* Format 1 kept these in files of their own. */
static void migrate_text(json_t *document, const char *key, const char *kind, const char *id)
{
	g_autofree char *path = note_path(kind, id);
	g_autofree char *text = file_read(path, NOTE_SIZE_LIMIT, NULL, NULL);

	if (text)
		document_set_string(document, key, text);
}

static Note load(const char *path, const char *id)
{
	json_t *document = document_load(path, NOTE_SIZE_LIMIT, NULL);

	if (id && document_integer(document, "format") == 1) {
		migrate_text(document, "sign_key", "to-sign", id);
		migrate_text(document, "gpu_host", "gpu-hosts", id);
	}
	const char *job = document_string(document, "job");
	return (Note){
		.document = document,
		.job = job_id_is_valid(job) ? job : NULL,
		.name = document_string(document, "name"),
		.folders = { document_string(document, "output"), document_string(document, "recipe"),
			     document_string(document, "ports") },
		.agent_path = document_string(document, "agent_path"),
		.sign_key = document_string(document, "sign_key"),
		.gpu_host = document_string(document, "gpu_host"),
		.recipes = document_string(document, "recipes"),
	};
}

Note note_load(const char *id)
{
	g_autofree char *path = note_path("submitted", id);

	return load(path, id);
}

Note note_load_last(const char *name)
{
	g_autofree char *path = paths_state("last-folders", name, NULL);

	return load(path, NULL);
}

GStrv note_stems(void)
{
	return job_ids_in_state("submitted");
}

void note_clear(Note *note)
{
	g_clear_pointer(&note->document, json_decref);
}

static bool save(const json_t *document, const char *kind, const char *name, GError **error)
{
	g_autofree char *path = paths_state(kind, name, NULL);
	g_autofree char *folder = g_path_get_dirname(path);

	return folder_make(folder, error) && document_save(document, path, error);
}

/* JSON cannot hold every name. Such a folder has to be given again. */
static void set_folder(json_t *document, const char *key, const char *folder)
{
	g_autofree char *absolute = folder ? g_canonicalize_filename(folder, NULL) : NULL;

	if (absolute && g_utf8_validate(absolute, -1, NULL))
		document_set_string(document, key, absolute);
}

static char *digest_code(const json_t *request)
{
	g_autoptr(json_t) name = json_string(request_profile_name(request));
	g_autoptr(json_t) code = json_pack("[O? O? O? O?]", request_recipe(request), request_port(request),
					   request_hooks(request), name);

	return document_digest(code);
}

bool note_create(const json_t *request, const Host *host, const JobFolders *folders, bool vouches,
		 GError **error)
{
	const char *id = request_job(request);
	g_auto(Options) options = options_resolve(request);
	g_autoptr(json_t) document =
		json_pack("{si ss ss}", "format", NOTE_FORMAT, "job", id, "name", request_name(request));
	g_autofree char *code = digest_code(request);

	set_folder(document, "output", folders->output);
	set_folder(document, "recipe", folders->recipe);
	set_folder(document, "ports", folders->ports);
	document_set_string(document, "agent_path", host->agent_path);
	document_set_string(document, "sign_key", options.sign ? signing_chosen_key() : NULL);
	document_set_string(document, "gpu_host", options.gpu_host);
	if (vouches) {
		document_set_string(document, "recipes",
				    profile_get(&(Profile){ request_profile(request) }, "update", "Recipes"));
		json_t *noted = options_with(request_options(request), OPTION_NOTED);

		/* These may be the port's or the profile's. */
		option_give(noted, option_find("network"), network_name(options.network), NULL);
		if (options.allow)
			option_give(noted, option_find("allow"), allowance_names(options.allow), NULL);
		json_object_set_new(document, "options", noted);
		document_set_string(document, "code", code);
	}
	g_autofree char *stem = job_id_stem(id);
	return save(document, "submitted", stem, error);
}

void note_change_ports(const char *id, const char *ports)
{
	g_autofree char *stem = job_id_stem(id);
	g_auto(Note) note = note_load(id);

	set_folder(note.document, "ports", ports);
	if (note.job)
		save(note.document, "submitted", stem, NULL);
}

const json_t *note_options(const Note *note, const json_t *request)
{
	g_autofree char *code = digest_code(request);

	return g_str_equal(code, document_text(note->document, "code"))
		       ? json_object_get(note->document, "options")
		       : NULL;
}

json_t *note_list(const Host *host, int64_t before)
{
	g_autofree char *folder = paths_state("submitted", NULL);
	g_auto(GStrv) stems = folder_list(folder);
	json_t *ids = json_array();

	for (char **stem = stems; *stem; stem++) {
		g_autofree char *path = g_build_filename(folder, *stem, NULL);
		struct stat status;
		bool is_old = job_id_is_valid(*stem) && stat(path, &status) == 0 &&
			      status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec < before;
		g_auto(Note) note = is_old ? note_load(*stem) : (Note){ 0 };

		/* Another program there may keep its jobs in another folder. */
		if (note.job && g_strcmp0(job_id_host(note.job), host->name) == 0 &&
		    g_strcmp0(note.agent_path, host->agent_path) == 0)
			json_array_append_new(ids, json_string(note.job));
	}
	return ids;
}

bool note_was_delivered(const Note *note, const char *name)
{
	if (!note->job || !note->folders.output || !record_is_job_name(name))
		return false;
	g_autoptr(json_t) stub = json_object();
	record_job_set(stub, note->job);
	record_name_set(stub, name);
	g_autofree char *file = record_file_name(stub, ".ferry.json");
	g_autofree char *path = g_build_filename(note->folders.output, file, NULL);
	return file_exists(path);
}

/* A replay takes these from no record. */
static bool vouches_for_openings(const Note *note)
{
	g_auto(Options) options = options_resolve_given(json_object_get(note->document, "options"));

	return options.binds->len || options.allow || options.network > NETWORK_ON;
}

bool note_remove(const char *id, bool dry_run)
{
	g_auto(Note) note = note_load(id);
	bool has_record = note_was_delivered(&note, note.name);
	g_autoptr(json_t) last = json_pack("{si}", "format", NOTE_FORMAT);

	if (has_record && vouches_for_openings(&note))
		return false;
	if (dry_run)
		return true;
	set_folder(last, "recipe", note.folders.recipe);
	set_folder(last, "ports", note.folders.ports);
	if (has_record && note.folders.recipe && !save(last, "last-folders", note.name, NULL))
		return false;
	for (const char *const *kind = STRINGS("submitted", "permits", "to-sign", "gpu-hosts"); *kind;
	     kind++) {
		g_autofree char *path = note_path(*kind, id);
		if (!folder_remove(path, NULL))
			return false;
	}
	return true;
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
	g_auto(Note) note = note_load(id);
	return host_find(job_id_host(id), agent_path ?: note.agent_path, error);
}
