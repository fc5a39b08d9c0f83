#include "sandbox/identity.h"

#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "base/relay.h"
#include "sandbox/setup.h"

/* Far above what useradd and systemd hand out, for a root that has no range of its own. */
#define ROOT_FALLBACK_RANGE 0x71000000U
#define SUBORDINATE_FILE_LIMIT (64 * 1024 * 1024)

static unsigned usable_start(const char *first, const char *count)
{
	guint64 start;

	return g_ascii_string_to_unsigned(first, 10, 1, G_MAXUINT32 - IDENTITY_COUNT, &start, NULL) &&
			       g_ascii_string_to_unsigned(count, 10, IDENTITY_COUNT, G_MAXUINT32, NULL, NULL)
		       ? start
		       : 0;
}

/* An installed agent brings its own C library, which may not find the host's modules for SSSD or LDAP. */
static char *user_name(void)
{
	const struct passwd *entry = getpwuid(geteuid());
	char *name = NULL;

	if (entry)
		return g_strdup(entry->pw_name);
	child_run(&(Child){ STRINGS("id", "-un") }, &name, NULL, NULL);
	return name ? g_strchomp(name) : g_strdup(g_get_user_name());
}

/* The start of the user's first range that is large enough, or 0. */
static unsigned find_in_file(const char *path, const char *user)
{
	g_autofree char *text = file_read(path, SUBORDINATE_FILE_LIMIT, NULL, NULL);
	g_autofree char *number = g_strdup_printf("%u", geteuid());
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
	unsigned start = 0;

	for (char **line = lines; *line && !start; line++) {
		g_auto(GStrv) fields = g_strsplit(g_strstrip(*line), ":", -1);
		if (g_strv_length(fields) == 3 &&
		    (g_str_equal(fields[0], user) || g_str_equal(fields[0], number)))
			start = usable_start(fields[1], fields[2]);
	}
	return start;
}

/* The same from libsubid, as newuidmap sees it. Its own program loads the host's modules, and prints lines
 * "INDEX: USER START COUNT". */
static unsigned find_in_directory(const char *const *getsubids)
{
	g_autofree char *text = NULL;
	unsigned start = 0;

	child_run(&(Child){ getsubids }, &text, NULL, NULL);
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
	for (char **line = lines; *line && !start; line++) {
		g_auto(GStrv) words = g_strsplit(*line, " ", -1);
		guint count = g_strv_length(words);
		if (count >= 4)
			start = usable_start(words[count - 2], words[count - 1]);
	}
	return start;
}

static bool ranges_are_in_directory(void)
{
	g_autofree char *text = file_read("/etc/nsswitch.conf", SUBORDINATE_FILE_LIMIT, NULL, NULL);

	return text && g_regex_match_simple("^subid:[ \\t]*+(?!files\\b)\\S", text,
					    G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool identity_load(Identity *identity, GError **error)
{
	g_autofree char *user = user_name();
	bool in_directory = ranges_are_in_directory();
	unsigned otherwise = geteuid() == 0 ? ROOT_FALLBACK_RANGE : 0;

	identity->root_uid = (in_directory ? find_in_directory(STRINGS("getsubids", user)) : 0) ?: find_in_file("/etc/subuid", user) ?: otherwise;
	identity->root_gid = (in_directory ? find_in_directory(STRINGS("getsubids", "-g", user)) : 0) ?: find_in_file("/etc/subgid", user) ?: otherwise;
	identity->builder_uid = identity->root_uid + BUILDER_ID;
	identity->builder_gid = identity->root_gid + BUILDER_ID;
	if (identity->root_uid && identity->root_gid)
		return true;
	if (in_directory)
		return error_set(error, ERROR_HOST,
				 "'getsubids %s' gives no range of %d ids on %s, whose nsswitch.conf takes "
				 "them from a directory\n"
				 "Install getsubids, and have a range assigned there, such as: ipa "
				 "subid-generate --owner=%s",
				 user, IDENTITY_COUNT, g_get_host_name(), user);
	return error_set(error, ERROR_HOST,
			 "%s has no range of %d ids in /etc/subuid and /etc/subgid on %s\n"
			 "Have root add an unused one there, such as: "
			 "usermod --add-subuids 100000-165535 --add-subgids 100000-165535 %s",
			 user, IDENTITY_COUNT, g_get_host_name(), user);
}

static bool map_to_themselves(const char *tool, pid_t process, unsigned own, unsigned start, GError **error)
{
	g_autofree char *line = g_strdup_printf("%s %d %u %u 1 %u %u %d", tool, process, own, own, start,
						start, IDENTITY_COUNT);
	g_auto(GStrv) argv = g_strsplit(line, " ", -1);
	g_autofree char *path = g_find_program_in_path(tool);

	if (!path)
		return error_set(
			error, ERROR_HOST,
			"%s is not installed on %s\nInstall the package uidmap (Debian) or shadow (Arch).",
			tool, g_get_host_name());
	return child_check(&(Child){ (const char *const *)argv }, NULL, error);
}

typedef struct {
	const Identity *identity;
	int entered; /* gives a byte once the parent is in its new namespace */
} Mapping;

static json_t *map_parent(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	const Mapping *mapping = data;
	char byte;

	if (read(mapping->entered, &byte, 1) == 1 &&
	    map_to_themselves("newuidmap", getppid(), geteuid(), mapping->identity->root_uid, error) &&
	    map_to_themselves("newgidmap", getppid(), getegid(), mapping->identity->root_gid, error))
		return json_true();
	return NULL;
}

/* newuidmap is setuid, so it has to run in a process that stays outside. */
bool identity_enter(const Identity *identity, GError **error)
{
	g_autoptr(json_t) result = NULL;
	Pipe entered, channel;

	if (geteuid() == 0)
		return true;
	if (!pipe_open(&entered, error) || !pipe_open(&channel, error))
		return false;
	pid_t helper = fork();
	if (helper == 0) {
		fd_close(&entered.write);
		relay_serve(channel.write, map_parent, &(Mapping){ identity, entered.read });
		_exit(0);
	}
	fd_close(&channel.write);
	bool ok = (helper > 0 && unshare(CLONE_NEWUSER) == 0 && fd_write_all(entered.write, "", 1)) ||
		  setup_refused("make a user namespace", error);
	pipe_close(&entered);
	ok = ok && relay_collect(channel.read, -1, NULL, &result, error);
	/* Under AppArmor's restriction the namespace is made and mapped, but gives no capability. */
	ok = ok && (!result || fchown(channel.read, identity->root_uid, identity->root_gid) == 0 ||
		    setup_refused("use a user namespace", error));
	pipe_close(&channel);
	if (helper > 0)
		child_wait(helper);
	return ok && (result || error_set(error, ERROR_HOST, "newuidmap was killed"));
}
