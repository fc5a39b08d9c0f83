#include "job/locales.h"

#include <unistd.h>

#include "base/embed.h"
#include "base/lock.h"
#include "base/node.h"
#include "root/packages.h"

#define LOCALES STRINGS("en_US", "de_DE")
/* Those with localedef and its sources, on Arch and on stage 0. */
#define MAKERS STRINGS("glibc", "libc-bin", "locales")

EMBED_FILE(locales_script, "src/job/scripts/locales.sh");

static char *cached_folder(const Job *job)
{
	g_autoptr(json_t) makers = json_object();
	bool has_own = false;

	packages_each(package, job->root->installed) {
		if (g_strv_contains(MAKERS, package.name))
			json_object_set_new(makers, package.sha256, json_true());
		/* A recipe's scriptlet could have tampered with them, which must not reach a root without
		 * any. */
		has_own |= packages_is_users_own(package.document);
	}
	g_autoptr(json_t) key = json_pack("[s O b]", locales_script, makers, has_own);
	g_autofree char *digest = document_digest(key);
	return paths_scratch("locales", digest, NULL);
}

/* Each is a mount of its own, so that nothing in the root can put a link in its place. */
static void mount_locale(Sandbox *sandbox, MountKind kind, const char *source, const char *name)
{
	g_autofree char *target = g_strdup_printf("/usr/lib/locale/%s.utf8", name);

	sandbox_mount(sandbox, kind, source, target);
}

static bool compile(Job *job, const char *folder, GError **error)
{
	g_autoptr(Scratch) scratch = node_temporary(error);
	g_autoptr(Sandbox) sandbox = sandbox_new(&job->identity, &job->features, job->profile->machine);
	g_auto(GStrv) argv = strings_join(STRINGS("bash", "-c", locales_script, "locales"), LOCALES);

	if (!scratch || !copy_use(job->copy, job->root, sandbox, error))
		return false;
	if (job->twins)
		twins_attach(job->twins, sandbox);
	for (const char *const *name = LOCALES; *name; name++) {
		g_autofree char *source = g_build_filename(scratch, *name, NULL);
		if (!folder_make(source, error))
			return false;
		if (chown(source, job->identity.builder_uid, job->identity.builder_gid) < 0)
			return error_set_errno(error, ERROR_HOST, "cannot give %s to the builder", source);
		mount_locale(sandbox, MOUNT_WRITABLE, source, *name);
	}
	int status = sandbox_run(sandbox, (const char *const *)argv, job->reporter, error);
	if (status > 0)
		reporter_warn(job->reporter,
			      "the root's localedef failed with status %d, so the build has no locales but C",
			      status);
	if (status != 0)
		return status > 0;
	g_autofree char *parent = g_path_get_dirname(folder);
	return folder_sync_all(scratch, error) && folder_make(parent, error) &&
	       file_rename(scratch, folder, error);
}

static bool provide(Job *job, const char *folder, GError **error)
{
	g_autofree char *key = g_path_get_basename(folder);
	g_autofree char *name = g_strconcat("locales-", key, NULL);
	g_autofree char *path = paths_scratch("locks", name, NULL);

	if (file_exists(folder))
		return true;
	g_auto(Fd) lock = lock_take(path, LOCK_EXCLUSIVE, "the locales", job->reporter, error);
	return lock >= 0 && (file_exists(folder) || compile(job, folder, error));
}

bool locales_enter(Job *job, Sandbox *sandbox, GError **error)
{
	g_autofree char *folder = cached_folder(job);

	if (!provide(job, folder, error))
		return false;
	for (const char *const *name = LOCALES; *name; name++) {
		g_autofree char *source = g_build_filename(folder, *name, NULL);
		g_auto(GStrv) files = folder_list(source);
		if (*files)
			mount_locale(sandbox, MOUNT_READ_ONLY, source, *name);
	}
	return true;
}
