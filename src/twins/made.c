#include "twins/made.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/paths.h"
#include "model/request.h"
#include "store/store.h"
#include "store/tree.h"

enum {
	MADE_FORMAT = 1,
	MADE_SIZE_LIMIT = 1024 * 1024,
};

INTEGER_FIELD(made_format, "format");

char *made_key_for(const Profile *host, const char *recipe, const char *subject)
{
	g_autoptr(json_t) key = json_pack("[s s s? s]", host->name, host->arch, recipe, subject);

	return document_digest(key);
}

static bool are_stored(const json_t *files)
{
	if (!json_array_size(files) || !tree_validate(files, NULL))
		return false;
	files_each(file, files)
		if (!file.sha256 || !store_has_sealed(file.sha256))
			return false;
	return true;
}

json_t *made_load(const char *key)
{
	g_autofree char *path = paths_cache(MADE_TWINS_FOLDER, key, NULL);
	g_autoptr(json_t) stored = digest_is_valid(key) ? document_load(path, MADE_SIZE_LIMIT, NULL) : NULL;
	json_t *entry = json_object();

	made_key_set(entry, key);
	if (made_format(stored) != MADE_FORMAT)
		return entry;
	utimensat(AT_FDCWD, path, NULL, 0);
	if (job_id_is_valid(made_job(stored)))
		made_job_set(entry, made_job(stored));
	if (are_stored(made_files(stored)))
		made_files_set(entry, json_incref(made_files(stored)));
	return entry;
}

json_t *made_update(const json_t *news, GError **error)
{
	g_autoptr(json_t) entry = made_load(made_key(news));
	g_autofree char *folder = paths_cache(MADE_TWINS_FOLDER, NULL);
	g_autofree char *path = g_build_filename(folder, made_key(news), NULL);

	if (!digest_is_valid(made_key(news)) || (made_files(news) && !are_stored(made_files(news)))) {
		error_set(error, ERROR_HOST,
			  "a made twin's key or packages are damaged or gone\nRun the command again.");
		return NULL;
	}
	if (!made_job(news) && !made_files(news))
		return g_steal_pointer(&entry);
	made_format_set(entry, MADE_FORMAT);
	if (made_job(news))
		made_job_set(entry, made_job(news));
	if (made_files(news))
		made_files_set(entry, json_incref(made_files(news)));
	return folder_make(folder, error) && document_save(entry, path, error) ? g_steal_pointer(&entry)
									       : NULL;
}
