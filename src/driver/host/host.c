#include "driver/host/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/files.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/settings.h"
#include "model/need.h"
#include "model/request.h"

enum {
	HOSTS_FORMAT = 1,
};

#define FILE_SECTION "pkgferry"
#define FIRST_LINES "[pkgferry]\nFormat = 1\n"
#define CLUSTER_KEYS "Labels Partition Features Gres Sbatch NodeAgent Scratch"

static const SettingsGroup schema[] = {
	{ FILE_SECTION, "Format" },
	{ "*", "Destination AgentPath Launcher Slots Memory Downloads MakeTwins " CLUSTER_KEYS },
	{ NULL },
};

static bool check_values(GKeyFile *hosts, const char *section, GError **error)
{
	g_autofree char *path = paths_config("hosts.conf", NULL);
	g_autofree char *slots = g_key_file_get_string(hosts, section, "Slots", NULL);
	g_autofree char *memory = g_key_file_get_string(hosts, section, "Memory", NULL);
	g_autofree char *downloads = g_key_file_get_string(hosts, section, "Downloads", NULL);
	g_autofree char *making = g_key_file_get_string(hosts, section, "MakeTwins", NULL);
	gint64 bytes;
	bool flag;

	if (making && !settings_parse_flag(making, &flag))
		return settings_reject(path, section, "MakeTwins", "yes or no", error);
	if (downloads && !g_strv_contains(STRINGS("host", "driver"), downloads))
		return settings_reject(path, section, "Downloads", "host or driver", error);
	if (slots && !g_ascii_string_to_unsigned(slots, 10, 1, HOST_SLOT_LIMIT, NULL, NULL))
		return settings_reject(path, section, "Slots",
				       "a number from 1 to " G_STRINGIFY(HOST_SLOT_LIMIT), error);
	return !memory || settings_parse_size(memory, &bytes) ||
	       settings_reject(path, section, "Memory", "a size such as 16G", error);
}

static GKeyFile *load_hosts(GError **error)
{
	g_autofree char *path = paths_config("hosts.conf", NULL);

	return file_exists(path) ? settings_load(path, schema, HOSTS_FORMAT, error) : g_key_file_new();
}

GStrv host_list_names(GError **error)
{
	g_autoptr(GKeyFile) hosts = load_hosts(error);

	if (!hosts)
		return NULL;
	g_key_file_remove_group(hosts, FILE_SECTION, NULL);
	return g_key_file_get_groups(hosts, NULL);
}

static bool is_printable(const char *text)
{
	return g_utf8_validate(text, -1, NULL) && g_regex_match_simple("^[^[:cntrl:]]+\\z", text, 0, 0);
}

Host *host_find(const char *name, const char *agent_path, GError **error)
{
	g_autoptr(GKeyFile) hosts = load_hosts(error);
	bool is_local = !name || g_str_equal(name, "local");
	const char *section = is_local ? "local" : name;

	if (!hosts || !check_values(hosts, section, error))
		return NULL;
	if (!is_printable(section)) {
		error_set(error, ERROR_INPUT,
			  "'%s' cannot be a host\nGive an ssh destination, or a name from hosts.conf.", name);
		return NULL;
	}
	Host *host = g_new0(Host, 1);
	g_auto(GStrv) keys = g_key_file_get_keys(hosts, section, NULL, NULL);
	host->settings = json_object();
	for (char **key = keys; key && *key; key++) {
		g_autofree char *value = g_key_file_get_string(hosts, section, *key, NULL);
		document_set_string(host->settings, *key, *value ? value : NULL);
	}
	const char *destination = document_string(host->settings, "Destination");
	host->name = is_local ? NULL : g_strdup(name);
	host->destination = is_local ? NULL : g_strdup(destination ? destination : name);
	host->agent_path = g_strdup(agent_path ? agent_path : document_string(host->settings, "AgentPath"));
	host->launcher = document_string(host->settings, "Launcher");
	host->labels = document_string(host->settings, "Labels");
	host->slots = (unsigned)g_ascii_strtoull(document_text(host->settings, "Slots"), NULL, 10);
	host->downloads_by_driver = g_str_equal(document_text(host->settings, "Downloads"), "driver");
	settings_parse_flag(document_string(host->settings, "MakeTwins") ?: g_getenv("PKGFERRY_MAKE_TWINS") ?: "yes", &host->makes_twins);
	host->memory = -1;
	settings_parse_size(document_text(host->settings, "Memory"), &host->memory);
	return host;
}

void host_free(Host *host)
{
	g_free(host->name);
	g_free(host->destination);
	g_free(host->agent_path);
	json_decref(host->settings);
	g_free(host);
}

const char *host_label(const Host *host)
{
	return host->name ? host->name : "this machine";
}

char *host_job_id(const Host *host, const char *id)
{
	g_autofree char *stem = job_id_stem(id);

	return g_strconcat(stem, host->name ? "@" : NULL, host->name, NULL);
}

json_t *host_launcher(const Host *host)
{
	g_auto(GStrv) keys = settings_split(CLUSTER_KEYS);
	json_t *launcher = json_object();

	launcher_name_set(launcher, host->launcher);
	for (char **key = keys; *key && json_object_size(launcher); key++)
		document_set_string(launcher, *key, document_string(host->settings, *key));
	if (host->memory > 0)
		launcher_memory_limit_set(launcher, host->memory);
	return launcher;
}

/* A leading "~/" keeps its meaning: the driver does not know the home folder there. The login shell may be
 * csh or fish, to which '!' and '\' mean something even between single quotes. */
static void append_word(GString *command, const char *word)
{
	bool from_home = g_str_has_prefix(word, "~/");
	const char *rest = word + (from_home ? 2 : 0);
	bool is_safe =
		g_regex_match_simple("^[\\w./@:+,-]+\\z", rest, G_REGEX_RAW, 0) && g_str_is_ascii(rest);
	const char *quote = is_safe ? "" : "'";

	g_string_append_printf(command, "%s%s%s", command->len ? " " : "", from_home ? "~/" : "", quote);
	for (; *rest; rest++)
		if (strchr("'!\\", *rest))
			g_string_append_printf(command, "'\\%c'", *rest);
		else
			g_string_append_c(command, *rest);
	g_string_append(command, quote);
}

/* No way of quoting a line break suits both sh and csh, so such a command is handed to sh in one line. */
static void hide_line_breaks(GString *command)
{
	if (!strchr(command->str, '\n'))
		return;
	g_string_replace(command, "\\", "\\\\", 0);
	g_string_replace(command, "\n", "\\n", 0);
	g_autofree char *escaped = g_strdup(command->str);
	g_string_truncate(command, 0);
	for (const char *const *word = STRINGS("sh", "-c", "eval \"exec $(printf %b \"$1\")\"", "sh"); *word;
	     word++)
		append_word(command, *word);
	/* The space keeps a leading "~/" for sh. */
	g_autofree char *text = g_strconcat(" ", escaped, NULL);
	append_word(command, text);
}

/* ssh_config is written for a person's logins. A master that we started would take their other sessions with
 * it, and a RemoteCommand would forbid ours. */
static void add_ssh(GStrvBuilder *argv, const Host *host, unsigned manner)
{
	const char *ssh = g_getenv("PKGFERRY_SSH");

	if (ssh && *ssh) {
		/* A plain command takes the shell's place, or it would outlive a hang-up on a silent link. */
		g_autofree char *script =
			g_strconcat(strpbrk(ssh, ";&|(\n") ? "" : "exec env ", ssh, " \"$@\"", NULL);
		g_strv_builder_add_many(argv, "sh", "-c", script, NULL);
	}
	g_strv_builder_add_many(argv, "ssh", manner & SSH_TERMINAL ? "-t" : "-T", "-oControlMaster=no",
				"-oRemoteCommand=none", NULL);
	if (manner & SSH_DIRECT)
		g_strv_builder_add(argv, "-oControlPath=none");
	if (manner & SSH_UNASKED)
		g_strv_builder_add(argv, "-oBatchMode=yes");
	if (manner & SSH_CHECK_MASTER)
		g_strv_builder_add(argv, "-Ocheck");
	g_strv_builder_add_many(argv, "--", host->destination, NULL);
}

/* An agent path with spaces is a file's name if there is such a file, and otherwise a command's words. */
static void append_program(GString *command, const char *program)
{
	g_auto(GStrv) words = NULL;

	if (program[0] == '-' || !g_shell_parse_argv(program, NULL, &words, NULL) ||
	    (!words[1] && g_str_equal(*words, program))) {
		g_autofree char *path = g_strconcat(program[0] == '-' ? "./" : "", program, NULL);
		append_word(command, path);
		return;
	}
	g_autoptr(GString) script = g_string_new("test -f \"$0\" && exec \"$0\" \"$@\"; exec env");
	for (char **word = words; *word; word++)
		append_word(script, *word);
	g_string_append(script, " \"$@\"");
	for (const char *const *word = STRINGS("sh", "-c", script->str, program); *word; word++)
		append_word(command, *word);
}

GStrv host_command(const Host *host, const char *const *arguments, unsigned manner, GError **error)
{
	g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
	g_autoptr(GString) command = g_string_new(NULL);

	if (!host->destination && !host->agent_path) {
		g_strv_builder_add(argv, "/proc/self/exe");
		g_strv_builder_addv(argv, (const char **)arguments);
		return g_strv_builder_end(argv);
	}
	if (host->destination && host->destination[0] == '-') {
		error_set(error, ERROR_INPUT,
			  "'%s' cannot be a host: it starts with a dash\nGive an ssh destination, such as "
			  "user@board.",
			  host->destination);
		return NULL;
	}
	append_program(command, host->agent_path ? host->agent_path : "pkgferry");
	for (; *arguments; arguments++)
		append_word(command, *arguments);
	hide_line_breaks(command);
	if (host->destination)
		add_ssh(argv, host, manner);
	else
		g_strv_builder_add_many(argv, "sh", "-c", NULL);
	g_strv_builder_add(argv, command->str);
	return g_strv_builder_end(argv);
}

GStrv host_node_command(const Host *host, const char *const *arguments, unsigned manner, GError **error)
{
	const char *scratch = document_string(host->settings, "Scratch");
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	g_strv_builder_add(builder, *arguments);
	if (scratch)
		g_strv_builder_add_many(builder, "--scratch", scratch, NULL);
	if (g_strcmp0(host->launcher, "slurm") == 0)
		g_strv_builder_add(builder, "--cluster");
	g_strv_builder_addv(builder, (const char **)arguments + 1);
	g_auto(GStrv) all = g_strv_builder_end(builder);
	return host_command(host, (const char *const *)all, manner, error);
}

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
