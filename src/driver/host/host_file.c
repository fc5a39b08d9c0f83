#include "driver/host/host_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/settings.h"

#define FIRST_LINES "[pkgferry]\nFormat = 1\n"

/* No comment, line break or outer space, which reading the file would drop. */
static bool survives_as_value(const char *text)
{
	return g_utf8_validate(text, -1, NULL) &&
	       g_regex_match_simple("^(?![\\s#])(?!.*\\s(#|$))[^[:cntrl:]]+\\z", text, 0, 0);
}

bool host_file_check(const char *name, const char *destination, const char *agent_path, GError **error)
{
	if (!g_regex_match_simple("^[A-Za-z0-9_][A-Za-z0-9_.-]*\\z", name, G_REGEX_RAW, 0) ||
	    g_strv_contains(STRINGS("local", "pkgferry"), name))
		return error_set(error, ERROR_INPUT,
				 "'%s' cannot name a host\nUse letters, digits, '.', '_' and '-', but not "
				 "'local' or 'pkgferry'.",
				 name);
	for (const char *const *value = STRINGS(destination, agent_path); *value; value++)
		if (!survives_as_value(*value))
			return error_set(error, ERROR_INPUT,
					 "'%s' cannot stand in hosts.conf\nLeave out control characters, "
					 "outer spaces and ' #'.",
					 *value);
	return true;
}

static void append_settings(GString *text, const Host *host, const char *newline)
{
	g_string_append_printf(text, "Destination = %s%s", host->destination, newline);
	if (host->agent_path)
		g_string_append_printf(text, "AgentPath = %s%s", host->agent_path, newline);
}

/* `bare` has the same lines as `old`, without comments and outer spaces. */
static GString *rewrite(const char *old, char **bare, const Host *host)
{
	const char *newline = strstr(old, "\r\n") ? "\r\n" : "\n";
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", old, G_REGEX_RAW, 0);
	g_autofree char *name = g_regex_escape_string(host->name, -1);
	g_autofree char *heading = g_strdup_printf("^\\[\\s*%s\\s*\\]$", name);
	GString *text = g_string_new(NULL);
	bool is_inside = false, is_written = false;

	for (size_t i = 0; lines[i] && bare[i] && (*lines[i] || lines[i + 1]); i++) {
		if (*bare[i] == '[')
			is_inside = g_regex_match_simple(heading, bare[i], 0, 0);
		if (!is_inside || !g_regex_match_simple("^(Destination|AgentPath)\\s*=", bare[i], 0, 0))
			g_string_append_printf(text, "%s%s", lines[i], newline);
		if (is_inside && !is_written)
			append_settings(text, host, newline);
		is_written |= is_inside;
	}
	if (!is_written) {
		g_string_append_printf(text, "%s[%s]%s", newline, host->name, newline);
		append_settings(text, host, newline);
	}
	return text;
}

bool host_file_save(const Host *host, GError **error)
{
	g_autofree char *named = paths_config("hosts.conf", NULL);
	g_autofree char *folder = paths_config(NULL, NULL);
	g_autofree char *lock_path = paths_state("hosts.lock", NULL);
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "hosts.conf", NULL, error);
	struct stat status;

	if (lock < 0 || !folder_make(folder, error) ||
	    (!file_exists(named) && !file_write(named, FIRST_LINES, -1, 0644, error)))
		return false;
	/* It may be a link into the user's own repository of such files. */
	g_autofree char *path = realpath(named, NULL);
	if (!path || stat(path, &status) < 0)
		return error_set_errno(error, ERROR_INPUT, "cannot read %s", named);
	g_auto(GStrv) bare = settings_read_lines(path, error);
	g_autofree char *old = bare ? file_read(path, SETTINGS_SIZE_LIMIT, NULL, error) : NULL;
	g_autoptr(GString) text = old ? rewrite(old, bare, host) : NULL;
	return text && file_write(path, text->str, -1, status.st_mode & ACCESSPERMS, error);
}
