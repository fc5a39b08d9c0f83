#include "sandbox/setup.h"

static bool setting_is(const char *path, const char *value)
{
	g_autofree char *text = file_read(path, 64, NULL, NULL);

	return text && g_str_equal(g_strstrip(text), value);
}

static const char *likely_fix(void)
{
	if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
		return "AppArmor restricts user namespaces. Give pkgferry a profile with the 'userns' rule, "
		       "or "
		       "have root run: sysctl kernel.apparmor_restrict_unprivileged_userns=0";
	if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
		return "Have root run: sysctl kernel.unprivileged_userns_clone=1";
	if (setting_is("/proc/sys/user/max_user_namespaces", "0"))
		return "Have root run: sysctl user.max_user_namespaces=10000";
	return "A build host needs Linux 5.2 or later with user namespaces; a container may forbid them.";
}

bool setup_refused(const char *what, GError **error)
{
	const char *reason = g_strerror(errno);

	return error_set(error, ERROR_HOST, "cannot %s on %s: %s\n%s", what, g_get_host_name(), reason,
			 likely_fix());
}

bool setup_emulates(const Sandbox *sandbox)
{
	return sandbox->machine && !machine_is_native(sandbox->machine, machine_host_name());
}
