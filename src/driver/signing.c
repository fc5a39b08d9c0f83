#include "driver/signing.h"

#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/record.h"
#include "base/request.h"

/* NULL for gpg's default key. */
static const char *chosen_key(void)
{
	const char *key = g_getenv("GPGKEY");

	return key && *key ? key : NULL;
}

bool signing_check_key(GError **error)
{
	const Child gpg = { STRINGS("gpg", "--batch", "--with-colons", "--list-secret-keys", "--",
				    chosen_key()) };
	g_autofree char *keys = NULL;

	if (child_run(&gpg, &keys, NULL, error) < 0)
		return false;
	return *keys || error_set(error, ERROR_INPUT,
				  "--sign finds no secret key%s%s\nSet GPGKEY to one that 'gpg -K' lists.",
				  chosen_key() ? " for " : "", chosen_key() ? chosen_key() : "");
}

static char *note_path(const char *id)
{
	g_autofree char *stem = job_id_stem(id);

	return paths_state("to-sign", stem, NULL);
}

bool signing_expect(const char *id, GError **error)
{
	g_autofree char *path = note_path(id);
	g_autofree char *folder = g_path_get_dirname(path);

	return folder_make(folder, error) &&
	       file_write(path, chosen_key() ? chosen_key() : "", -1, 0644, error);
}

static bool sign(const char *package, const char *key, GError **error)
{
	g_autofree char *signature = g_strconcat(package, ".sig", NULL);
	g_autofree char *partial = g_strconcat(signature, ".part", NULL);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add_many(builder, "gpg", "--batch", "--yes", "--no-armor", "--output", partial, NULL);
	if (*key)
		g_strv_builder_add_many(builder, "--local-user", key, NULL);
	g_strv_builder_add_many(builder, "--detach-sign", "--", package, NULL);
	g_auto(GStrv) argv = g_strv_builder_end(builder);
	if (child_check(&(Child){ (const char *const *)argv }, NULL, error))
		return file_rename(partial, signature, error);
	unlink(partial);
	g_prefix_error(error, "cannot sign %s: ", package);
	return false;
}

bool signing_finish(const json_t *record, const char *output, Reporter *reporter, GError **error)
{
	g_autofree char *note = note_path(document_text(record, "job"));
	g_autofree char *key = file_read(note, PATH_MAX, NULL, NULL);

	if (key && record_has_status(record, "ok"))
		document_each(artifact, json_object_get(record, "artifacts")) {
			g_autofree char *package =
				g_build_filename(output, document_text(artifact, "name"), NULL);
			reporter_step(reporter, "Signing %s...", document_text(artifact, "name"));
			if (!sign(package, key, error))
				return false;
		}
	unlink(note);
	return true;
}
