#include "cli/commands/port_save.h"

#include <string.h>

#include "base/files.h"
#include "base/paths.h"
#include "cli/session.h"
#include "cli/view/print.h"
#include "driver/jobs/jobs.h"
#include "driver/jobs/note.h"
#include "model/record.h"
#include "model/request.h"
#include "port/draft.h"
#include "port/port.h"
#include "port/source_patch.h"
#include "recipe/recipe.h"

void port_print_notes(const GString *notes)
{
	g_auto(GStrv) lines = g_strsplit(notes->str, "\n", -1);

	for (char **line = lines; *line && **line; line++)
		print(stderr, BLUE "  ->" PLAIN " %s\n", *line);
}

static char *choose_name(const char *typed, const char *arch, const char *folder, GError **error)
{
	g_autofree char *stem = typed ? g_strdup(typed) : g_strconcat(arch, "-sources", NULL);
	g_autofree char *name = g_strconcat(
		stem, g_str_has_suffix(stem, ".patch") || g_str_has_suffix(stem, ".diff") ? "" : ".patch",
		NULL);
	g_autofree char *own = g_strconcat(arch, ".patch", NULL);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	if (!g_regex_match_simple("^\\w[\\w.+-]*\\z", name, G_REGEX_RAW, 0) || !g_str_is_ascii(name))
		error_set(error, ERROR_INPUT,
			  "'%s' cannot name a patch\nUse letters, digits, dots and dashes; the edits are "
			  "still there.",
			  name);
	else if (file_exists(path) || g_str_equal(name, own) || g_str_equal(name, "loong.patch"))
		error_set(error, ERROR_INPUT,
			  "the name %s is taken in this port\nGive the patch another; the edits are still "
			  "there.",
			  name);
	return *error ? NULL : g_steal_pointer(&name);
}

static bool add_to_draft(const char *draft, const json_t *record, const json_t *edits, const char *typed,
			 const char *arch, GError **error)
{
	g_autofree char *folder = g_build_filename(draft, "edit", NULL);
	g_autofree char *name = choose_name(typed ? typed : edits_name(edits), arch, folder, error);
	g_autofree char *pkgbuild_path = g_build_filename(folder, "PKGBUILD", NULL);
	g_autofree char *text = name ? file_read(pkgbuild_path, PATCH_SIZE_LIMIT, NULL, error) : NULL;
	const char *version = record_version(record);
	const char *start = strchr(version, ':') ? strchr(version, ':') + 1 : version;
	g_autofree char *pkgver = g_strndup(start, strcspn(start, "-"));
	gsize size;

	if (!text)
		return false;
	g_autofree guchar *diff = g_base64_decode(edits_diff(edits), &size);
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autoptr(GString) pkgbuild = g_string_new(text);
	return file_write(path, diff, (gssize)size, 0644, error) &&
	       source_patch_add(pkgbuild, path, edits_folder(edits), pkgver, error) &&
	       file_write(pkgbuild_path, pkgbuild->str, -1, 0644, error);
}

static bool write_port(const PortSave *save, const json_t *record, const json_t *edits, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(request_profile(record_request(record)), error);
	g_autofree char *pkgbase = recipe_literal_pkgbase(save->recipe);
	g_autofree char *port = g_build_filename(save->ports, pkgbase ? pkgbase : record_name(record), NULL);
	g_autofree char *drafts = paths_state("drafts", NULL);
	g_autoptr(Scratch) scratch = profile ? scratch_new(drafts, error) : NULL;
	g_autoptr(GString) notes = g_string_new(NULL);
	PatchVerdict verdict;

	if (!scratch)
		return false;
	/* The profile comes from the host, and names a file that is written here. */
	g_autofree char *patch_name = port_patch_name(profile);
	if (!file_name_is_plain(patch_name) || !g_str_has_suffix(patch_name, ".patch"))
		return error_set(error, ERROR_HOST, "the job's profile calls its port patch '%s'",
				 patch_name);
	g_autofree char *draft = g_build_filename(scratch, "draft", NULL);
	if (!port_draft_open(profile, save->recipe, port, draft, &verdict, notes, error))
		return false;
	if (verdict == PATCH_FAILS)
		return error_set(error, ERROR_FAILED,
				 "the patch in %s no longer applies to %s\nMend it with 'pkgferry port edit' "
				 "first; the edits are still there.",
				 port, save->recipe);
	g_string_truncate(notes, 0);
	if (!add_to_draft(draft, record, edits, save->name, profile->arch, error) ||
	    !port_draft_save(profile, draft, port, notes, error))
		return false;
	port_print_notes(notes);
	print(stderr, GREEN "==>" PLAIN BOLD " Go on with:" PLAIN " pkgferry build --resume %s\n", save->id);
	return true;
}

bool port_save(const PortSave *save, GError **error)
{
	g_autoptr(Session) session = session_new(submitted_host(save->id, save->agent_path, error), false);

	if (!session)
		return false;
	g_auto(Note) note = note_load(save->id);
	const char *recipe = save->recipe ?: note.folders.recipe;
	const char *ports = save->ports ?: note.folders.ports;
	if (!recipe || !ports)
		return error_set(error, ERROR_INPUT,
				 "this machine does not know the %s of job %s\nThe edits are kept. Run: "
				 "pkgferry port save --ports DIR --recipe DIR %s",
				 ports ? "recipe's folder" : "folder of ports", save->id, save->id);

	reporter_step(session->reporter, "Comparing the edits with freshly prepared sources...");
	g_autoptr(json_t) record = jobs_record(session->connection, save->id, error);
	if (!record)
		return false;
	json_t *call = call_new(CALL_EDITS, save->id);
	call_is_from_shell_set(call, save->from_shell);
	call_files_set(call, document_new_strings(save->files));
	g_autoptr(json_t) edits = connection_call(session->connection, call, error);
	if (!edits)
		return false;
	if (!*edits_diff(edits))
		return error_set(error, ERROR_FAILED,
				 "no source file was edited since job %s ended\nEdit them in 'pkgferry "
				 "shell'; name new or deleted files after the patch's name.",
				 save->id);
	if (!folder_make(ports, error))
		return false;
	note_change_ports(save->id, ports);
	return write_port(&(PortSave){ save->id, .recipe = recipe, .ports = ports, .name = save->name },
			  record, edits, error);
}
