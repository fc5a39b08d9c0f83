/* Finds out what the kernel offers by trying it. */
#include "sandbox/setup.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/node.h"
#include "base/settings.h"

static bool is_disabled(const char *feature)
{
	g_auto(GStrv) disabled = settings_split(g_getenv("PKGFERRY_DISABLE"));

	return g_strv_contains((const char *const *)disabled, feature);
}

static json_t *succeed(void *data G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED,
		       GError **error G_GNUC_UNUSED)
{
	return json_true();
}

/* Without extended attributes (NFS, old tmpfs) an overlay mounts, but cannot replace a lower folder. */
static json_t *replace_folder(void *data G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED,
			      GError **error G_GNUC_UNUSED)
{
	return json_boolean(rmdir("/folder") == 0 && mkdir("/folder", 0755) == 0);
}

static json_t *mount_binfmt(void *data G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED,
			    GError **error G_GNUC_UNUSED)
{
	return json_boolean(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
			    mount("binfmt_misc", "/tmp", "binfmt_misc", 0, NULL) == 0);
}

static bool overlay_works(Sandbox *sandbox, const char *scratch)
{
	g_autofree char *folder = g_build_filename(scratch, "lower/folder", NULL);

	sandbox->layers = g_new0(char *, 2);
	sandbox->layers[0] = g_path_get_dirname(folder);
	if (!folder_make(folder, NULL) ||
	    chown(folder, sandbox->identity.root_uid, sandbox->identity.root_gid) < 0)
		return false;
	g_autoptr(json_t) replaced = sandbox_call(sandbox, replace_folder, NULL, NULL, NULL);
	return json_is_true(replaced);
}

bool sandbox_probe(const Identity *identity, SandboxFeatures *features, GError **error)
{
	g_autoptr(Scratch) scratch = node_temporary(error);
	g_autoptr(json_t) binfmt = is_disabled("binfmt") ? NULL : relay_call(mount_binfmt, NULL, NULL, NULL);

	if (!scratch)
		return false;
	*features = (SandboxFeatures){ .private_binfmt = json_is_true(binfmt) };
	g_autoptr(Sandbox) sandbox = sandbox_new(identity, features, NULL);
	sandbox->upper = g_build_filename(scratch, "upper", NULL);
	sandbox->as_root = true;
	features->overlay = !is_disabled("overlay") && overlay_works(sandbox, scratch);
	if (features->overlay)
		return true;

	g_clear_pointer(&sandbox->layers, g_strfreev);
	g_autoptr(json_t) plain = sandbox_call(sandbox, succeed, NULL, NULL, error);
	return plain != NULL;
}
