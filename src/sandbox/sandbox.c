/* A sandbox's description. */
#include "sandbox/sandbox.h"

#include "base/child.h"
#include "sandbox/setup.h"

static void mount_free(void *data)
{
	Mount *mount = data;

	g_strfreev(mount->sources);
	g_free(mount->target);
	g_free(mount);
}

Sandbox *sandbox_new(const Identity *identity, const SandboxFeatures *features, const Machine *machine)
{
	Sandbox *sandbox = g_new0(Sandbox, 1);

	sandbox->identity = *identity;
	sandbox->features = *features;
	sandbox->machine = machine;
	sandbox->mounts = g_ptr_array_new_with_free_func(mount_free);
	sandbox->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	sandbox->folder = g_strdup("/");
	sandbox_setenv(sandbox, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin");
	sandbox_setenv(sandbox, "LANG", "C.UTF-8");
	return sandbox;
}

void sandbox_free(Sandbox *sandbox)
{
	g_strfreev(sandbox->layers);
	g_free(sandbox->upper);
	g_ptr_array_unref(sandbox->mounts);
	g_hash_table_unref(sandbox->files);
	g_strfreev(sandbox->environment);
	g_free(sandbox->folder);
	g_free(sandbox->interpreter);
	g_free(sandbox);
}

void sandbox_unmount(Sandbox *sandbox, const char *target)
{
	for (guint i = sandbox->mounts->len; i > 0; i--)
		if (g_str_equal(((Mount *)sandbox->mounts->pdata[i - 1])->target, target))
			g_ptr_array_remove_index(sandbox->mounts, i - 1);
}

static void add_mount(Sandbox *sandbox, MountKind kind, const char *const *sources, const char *target)
{
	Mount *mount = g_new(Mount, 1);

	*mount = (Mount){ kind, g_strdupv((char **)sources), g_strdup(target) };
	sandbox_unmount(sandbox, mount->target);
	g_ptr_array_add(sandbox->mounts, mount);
}

void sandbox_mount(Sandbox *sandbox, MountKind kind, const char *source, const char *target)
{
	add_mount(sandbox, kind, STRINGS(source), target);
}

void sandbox_mount_layers(Sandbox *sandbox, const char *const *layers, const char *target)
{
	/* An overlay with no upper folder needs two lower ones. */
	add_mount(sandbox, layers[1] ? MOUNT_LAYERS : MOUNT_READ_ONLY, layers, target);
}

void sandbox_add_file(Sandbox *sandbox, const char *path, const char *text)
{
	g_hash_table_replace(sandbox->files, g_strdup(path), g_strdup(text));
}

void sandbox_setenv(Sandbox *sandbox, const char *name, const char *value)
{
	sandbox->environment = g_environ_setenv(sandbox->environment, name, value, TRUE);
}

static bool setting_is(const char *path, const char *value)
{
	g_autofree char *text = file_read(path, 64, NULL, NULL);

	return text && g_str_equal(g_strstrip(text), value);
}

static const char *likely_fix(void)
{
	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "Have root run: sysctl kernel.unprivileged_userns_clone=1";
	if (setting_is("/proc/sys/user/max_user_namespaces", "0"))
		return "Have root run: sysctl user.max_user_namespaces=10000";
	return "A build host needs Linux 5.2 or later with user namespaces; a container may forbid them.";
}

/* NULL unless AppArmor restricts user namespaces, as on Ubuntu since 24.04. */
static char *apparmor_fix(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);

	if (!setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
		return NULL;
	return g_strdup_printf(
		"AppArmor restricts user namespaces. Have root put 'abi <abi/4.0>, profile pkgferry \"%s\" "
		"flags=(unconfined) { userns, }' into /etc/apparmor.d/pkgferry and reload AppArmor, or run: "
		"sysctl kernel.apparmor_restrict_unprivileged_userns=0",
		program);
}

bool setup_refused(const char *what, GError **error)
{
	const char *reason = g_strerror(errno);
	g_autofree char *fix = apparmor_fix();

	return error_set(error, ERROR_HOST, "cannot %s on %s: %s\n%s", what, g_get_host_name(), reason,
			 fix ?: likely_fix());
}

bool setup_owner_refused(const char *folder, GError **error)
{
	const char *reason = g_strerror(errno);
	g_autofree char *fix = apparmor_fix();

	return error_set(error, ERROR_HOST,
			 "cannot give %s to the sandbox's root: %s\nSet Scratch in hosts.conf to a folder on "
			 "a local disk of %s, "
			 "and see that a container maps the subordinate ids.%s%s",
			 folder, reason, g_get_host_name(), fix ? " " : "", fix ?: "");
}

bool setup_emulates(const Sandbox *sandbox)
{
	return sandbox->machine && !machine_is_native(sandbox->machine, machine_host_name());
}
