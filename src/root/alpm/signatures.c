/* Package signatures. They are checked here, outside the sandbox, where the keyring is. */
#include "root/alpm/alpm.h"

#include <unistd.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/items.h"
#include "root/packages.h"
#include "store/download.h"
#include "store/store.h"

typedef struct {
	const Repositories *repositories;
	const json_t *packages;
} Check;

static int level_of(const Repositories *repositories, Package package)
{
	return handle_siglevel(
		repository_siglevel(packages_repository(repositories->source->profile, package.document)));
}

/* A file whose presence says that this package passed, with these keys, at this level. */
static char *mark_path(const Repositories *repositories, Package package)
{
	g_autofree char *name = g_strdup_printf("%s-%x", package.sha256, level_of(repositories, package));
	g_autofree char *keys = g_path_get_basename(repositories->keyring);

	return paths_cache("verified", keys, name, NULL);
}

static char *work_path(const Repositories *repositories, Package package, const char *suffix)
{
	return g_strconcat(repositories->folder, "/", package.sha256, suffix, NULL);
}

static bool link_stored(const char *sha256, const char *path, GError **error)
{
	g_autofree char *stored = store_path(sha256);

	return symlink(stored, path) == 0 || error_set_errno(error, ERROR_HOST, "cannot make %s", path);
}

/* libalpm looks for a signature beside the file. It is in the database, or else beside the package. */
static bool gather(const Repositories *repositories, const json_t *packages, GError **error)
{
	const RootSource *source = repositories->source;
	g_autofree Download *downloads = g_new0(Download, json_array_size(packages));
	g_autoptr(GPtrArray) urls = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) aliases = g_ptr_array_new_with_free_func(g_free);

	packages_each(package, packages) {
		g_autofree char *file = work_path(repositories, package, "");
		g_autofree char *path = work_path(repositories, package, ".sig");
		gsize size;
		g_autofree guchar *embedded = g_base64_decode(package.signature ?: "", &size);

		if (!link_stored(package.sha256, file, error) ||
		    (size && !file_write(path, embedded, size, 0644, error)))
			return false;
		if (size)
			continue;
		char *alias = g_strconcat(package.sha256, ".sig", NULL);
		g_ptr_array_add(aliases, alias);
		downloads[urls->len] =
			(Download){ package.file, packages_urls(source->profile, package.document, ".sig"),
				    .allow_local = true, .optional = true, .alias = alias };
		/* The keys may change while the host is offline, and then the last signature is checked
		 * again. */
		downloads[urls->len].revalidate = *downloads[urls->len].urls != NULL;
		g_ptr_array_add(urls, downloads[urls->len].urls);
		g_ptr_array_add(paths, g_steal_pointer(&path));
	}
	if (urls->len && !download_all(downloads, urls->len, source->reporter, error))
		return false;
	for (guint i = 0; i < paths->len; i++)
		if (*downloads[i].sha256 && !link_stored(downloads[i].sha256, paths->pdata[i], error))
			return false;
	return true;
}

G_GNUC_PRINTF(3, 0)
static void keep_last_error(void *context, alpm_loglevel_t level, const char *format, va_list arguments)
{
	if (level == ALPM_LOG_ERROR)
		g_string_vprintf(context, format, arguments);
}

static json_t *check_all(void *data, Reporter *reporter, GError **error)
{
	const Check *check = data;
	const Repositories *repositories = check->repositories;
	alpm_handle_t *handle = handle_open("/", repositories->folder, repositories->keyring, error);
	g_autoptr(GString) complaint = g_string_new(NULL);

	if (!handle)
		return NULL;
	alpm_option_set_logcb(handle, keep_last_error, complaint);
	packages_each(package, check->packages) {
		g_autofree char *file = work_path(repositories, package, "");
		g_autofree char *mark = mark_path(repositories, package);
		g_autofree char *marks = g_path_get_dirname(mark);
		alpm_pkg_t *loaded;

		reporter_progress(reporter, "checking signatures", package_index,
				  json_array_size(check->packages));
		if (alpm_pkg_load(handle, file, 0, level_of(repositories, package), &loaded) != 0) {
			error_set(error, ERROR_HOST,
				  "the signature of %s from '%s' is not accepted: %s\n"
				  "Update the profile's Keyring if a key is missing; otherwise use another "
				  "mirror.",
				  package.file, package.origin,
				  complaint->len ? g_strchomp(complaint->str)
						 : alpm_strerror(alpm_errno(handle)));
			return NULL;
		}
		alpm_pkg_free(loaded);
		if (!folder_make(marks, error) || !file_write(mark, "", 0, 0644, error))
			return NULL;
	}
	reporter_progress(reporter, NULL, 0, 0);
	return json_true();
}

bool signatures_check(const Repositories *repositories, const json_t *packages, GError **error)
{
	g_autoptr(json_t) unchecked = json_array();

	packages_each(package, packages) {
		g_autofree char *mark = level_of(repositories, package) & ALPM_SIG_PACKAGE
						? mark_path(repositories, package)
						: NULL;
		if (mark && !file_exists(mark))
			json_array_append(unchecked, package.document);
	}
	if (!json_array_size(unchecked))
		return true;
	if (!packages_fetch(repositories->source, unchecked, true, error) ||
	    !gather(repositories, unchecked, error))
		return false;
	g_autoptr(json_t) checked = relay_call(check_all, &(Check){ repositories, unchecked },
					       repositories->source->reporter, error);
	return checked != NULL;
}
