#include "agent/launch/logind.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"

#define EMPTY_LIST "as 0"

/* logind says what is in force, its compiled-in default included. */
bool logind_kills_sessions(void)
{
	g_autofree char *answer = NULL;
	g_autofree char *user = g_strdup_printf("\"%s\"", g_get_user_name());

	if (child_run(&(Child){ STRINGS("busctl", "--timeout=5", "get-property", "org.freedesktop.login1",
					"/org/freedesktop/login1", "org.freedesktop.login1.Manager",
					"KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers") },
		      &answer, NULL, NULL) != 0)
		return false;
	g_auto(GStrv) lines = g_strsplit(answer, "\n", -1);
	if (g_strv_length(lines) < 3)
		return false;
	const char *everyone = lines[0], *only = lines[1], *spared = lines[2];
	/* An empty list of those to spare means root. */
	if (strstr(spared, user) || (geteuid() == 0 && g_str_equal(spared, EMPTY_LIST)))
		return false;
	return g_str_equal(only, EMPTY_LIST) ? g_str_equal(everyone, "b true") : strstr(only, user) != NULL;
}

bool logind_user_lingers(void)
{
	g_autofree char *mark = g_build_filename("/var/lib/systemd/linger", g_get_user_name(), NULL);

	return file_exists(mark);
}
