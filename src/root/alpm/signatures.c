/* Package signatures. They are checked here, outside the sandbox, where the keyring is. */
#include "root/alpm/alpm.h"

#include <unistd.h>

#include "base/files.h"
#include "base/paths.h"
#include "model/items.h"
#include "root/keyring.h"
#include "root/packages.h"
#include "store/download.h"
#include "store/errands.h"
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

/* NULL for a signature that only other bytes could mend. */
static const char *fault_of_key(const alpm_sigresult_t *result)
{
	if (result->key.revoked || result->status == ALPM_SIGSTATUS_KEY_DISABLED)
		return "the key is revoked";
	switch (result->status) {
	case ALPM_SIGSTATUS_KEY_UNKNOWN:
		return "the key is not in the keyring";
	case ALPM_SIGSTATUS_KEY_EXPIRED:
		return "the key has expired";
	case ALPM_SIGSTATUS_VALID:
		return result->validity == ALPM_SIGVALIDITY_MARGINAL
			       ? "too few trusted keys vouch for the key"
			       : "no trusted key vouches for the key";
	default:
		return NULL;
	}
}

static bool explain_refusal(const Repositories *repositories, alpm_handle_t *handle, Package package,
			    const char *file, GError **error)
{
	const Profile *profile = repositories->source->profile;
	const char *complaint = alpm_strerror(alpm_errno(handle));
	alpm_siglist_t signatures = { 0 };
	alpm_pkg_t *loaded;

	if (alpm_pkg_load(handle, file, 0, 0, &loaded) != 0)
		return error_set(error, ERROR_HOST, "cannot read %s from '%s': %s\nUse another mirror.",
				 package.file, package.origin, alpm_strerror(alpm_errno(handle)));
	if (alpm_pkg_check_pgp_signature(loaded, &signatures) != 0 || !signatures.count)
		return error_set(error, ERROR_HOST | CAUSE_PACKAGE_SIGNATURE,
				 "the signature of %s from '%s' is missing or unusable: %s\n%s", package.file,
				 package.origin, complaint,
				 profile->is_offline ? "Run the command once without --offline."
						     : "Use another mirror, or lower the SigLevel of a "
						       "repository that is not signed.");

	const alpm_sigresult_t *result = signatures.results;
	while (result + 1 < signatures.results + signatures.count && result->status == ALPM_SIGSTATUS_VALID &&
	       result->validity == ALPM_SIGVALIDITY_FULL)
		result++;
	const char *fault = fault_of_key(result);
	bool is_unknown = result->status == ALPM_SIGSTATUS_KEY_UNKNOWN;
	g_autofree char *advice = fault ? keyring_advice(profile, is_unknown ? result->key.fingerprint : NULL)
					: g_strdup("Try again later, or use another mirror.");
	/* Only the package can say whose an unknown key is. */
	g_autofree char *signer = result->key.uid
					  ? g_strdup(result->key.uid)
					  : g_strdup_printf("a key that claims to be of %s",
							    alpm_pkg_get_packager(loaded) ?: "no packager");
	return error_set(error, ERROR_HOST | CAUSE_PACKAGE_SIGNATURE,
			 "the signature of %s from '%s' is not accepted: %s; it is by %s (%s)\n%s",
			 package.file, package.origin,
			 fault
				 ?: result->status == ALPM_SIGSTATUS_SIG_EXPIRED
				    ? "it has expired"
				    : "it does not match the file",
			 signer, result->key.fingerprint ?: "no fingerprint", advice);
}

static json_t *check_all(void *data, Reporter *reporter, GError **error)
{
	const Check *check = data;
	const Repositories *repositories = check->repositories;
	alpm_handle_t *handle = handle_open("/", repositories->folder, repositories->keyring, error);

	if (!handle)
		return NULL;
	packages_each(package, check->packages) {
		g_autofree char *file = work_path(repositories, package, "");
		g_autofree char *mark = mark_path(repositories, package);
		g_autofree char *marks = g_path_get_dirname(mark);
		alpm_pkg_t *loaded;

		reporter_progress(reporter, "checking signatures", package_index,
				  json_array_size(check->packages));
		if (alpm_pkg_load(handle, file, 0, level_of(repositories, package), &loaded) != 0) {
			explain_refusal(repositories, handle, package, file, error);
			return NULL;
		}
		alpm_pkg_free(loaded);
		if (!folder_make(marks, error) || !file_write(mark, "", 0, 0644, error))
			return NULL;
	}
	reporter_progress(reporter, NULL, 0, 0);
	return json_true();
}

static bool check_by_errand(const Repositories *repositories, const json_t *packages, GError **error)
{
	g_autoptr(json_t) items = json_array();

	packages_each(package, packages)
		if (level_of(repositories, package) & ALPM_SIG_PACKAGE)
			json_array_append_new(items, packages_errand_item(&package));
	g_autoptr(json_t) results =
		errands_ask(ERRAND_SIGNATURES, repositories->source->profile->arch, items, false, error);
	return results != NULL;
}

bool signatures_check(const Repositories *repositories, const json_t *packages, GError **error)
{
	g_autoptr(json_t) unchecked = json_array();

	if (errands_current())
		return check_by_errand(repositories, packages, error);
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
