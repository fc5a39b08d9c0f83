#include "base/node.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/child.h"
#include "base/digest.h"
#include "base/hold.h"
#include "base/lock.h"
#include "base/paths.h"

#define SCRATCH_VARIABLE "PKGFERRY_SCRATCH"
#define CLUSTER_VARIABLE "PKGFERRY_CLUSTER"
#define CHOOSE_ANOTHER "\nSet Scratch in hosts.conf to a folder on a local disk there."
/* It is written first and never touched, so a cleaner that goes by age takes it no later than any other file.
 */
#define CANARY "intact"
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e
#define JFS_MAGIC 0x3153464a
#define UBIFS_MAGIC 0x24051905

/* Like GLib's own folders, it is found once. */
static const char *chosen;

void node_configure(const char *scratch, bool is_in_cluster)
{
	if (scratch)
		g_setenv(SCRATCH_VARIABLE, scratch, TRUE);
	if (is_in_cluster)
		g_setenv(CLUSTER_VARIABLE, "1", TRUE);
}

const char *node_name(void)
{
	return g_getenv(CLUSTER_VARIABLE) ? g_getenv("SLURMD_NODENAME") : NULL;
}

bool node_is_login(void)
{
	return g_getenv(CLUSTER_VARIABLE) && !node_name();
}

/* Of the nearest folder that exists. */
static struct statfs file_system_of(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct statfs system = { 0 };

	return statfs(path, &system) == 0 || g_str_equal(parent, path) ? system : file_system_of(parent);
}

static bool is_local(const struct statfs *system)
{
	static const uint32_t kinds[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,	   BTRFS_SUPER_MAGIC,
					  F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,
					  RAMFS_MAGIC,	    REISERFS_SUPER_MAGIC,  NILFS_SUPER_MAGIC,
					  ZFS_MAGIC,	    BCACHEFS_MAGIC,	   JFS_MAGIC,
					  UBIFS_MAGIC };

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if ((uint32_t)system->f_type == kinds[i])
			return true;
	return false;
}

bool node_owns(const char *scratch)
{
	g_autofree char *cache = paths_cache(NULL, NULL);
	struct stat status;

	return g_str_equal(scratch, cache) ||
	       (lstat(scratch, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
		!(status.st_mode & (S_IWGRP | S_IWOTH)));
}

/* What is made in it must take neither a group nor an access list from the parent. */
static bool make_private(const char *path)
{
	struct stat status;

	if (mkdir(path, 0700) < 0 || lstat(path, &status) < 0)
		return false;
	removexattr(path, "system.posix_acl_default");
	return (status.st_gid == getegid() || lchown(path, -1, getegid()) == 0) && chmod(path, 0700) == 0;
}

/* Other users may write to `parent`, so a name that one of them has taken is passed over. */
static char *claim_folder(const char *parent, GError **error)
{
	g_autofree char *cache = paths_cache(NULL, NULL);
	g_autofree char *digest = digest_of_data(cache, strlen(cache));
	struct stat status;

	if (g_mkdir_with_parents(parent, 0700) < 0 || stat(parent, &status) < 0)
		return NULL;
	if ((status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH) {
		error_set(error, ERROR_HOST,
			  "any user of %s could replace what is in %s\nRun 'chmod +t' on it, or choose "
			  "another Scratch in hosts.conf.",
			  g_get_host_name(), parent);
		return NULL;
	}
	for (unsigned number = 0;; number++) {
		g_autofree char *name = g_strdup_printf("pkgferry-%u-%.8s-%u", geteuid(), digest, number);
		g_autofree char *path = g_build_filename(parent, name, NULL);
		if (!make_private(path) && errno != EEXIST)
			return NULL;
		if (node_owns(path))
			return g_steal_pointer(&path);
	}
}

static char *claim_or_explain(const char *parent, GError **error)
{
	g_autoptr(GError) fault = NULL;
	char *folder = g_path_is_absolute(parent) ? claim_folder(parent, &fault) : NULL;

	if (fault)
		g_propagate_error(error, g_steal_pointer(&fault));
	else if (!folder)
		error_set(error, ERROR_HOST, "cannot make a scratch folder in %s on %s: %s" CHOOSE_ANOTHER,
			  parent, node_name() ?: g_get_host_name(),
			  g_path_is_absolute(parent) ? g_strerror(errno) : "the path is not absolute");
	return folder;
}

static gboolean append_variable(const GMatchInfo *match, GString *result, void *is_set)
{
	g_autofree char *name = g_match_info_fetch(match, 1);
	const char *value = *name == '~' ? g_get_home_dir() : g_getenv(name);

	*(bool *)is_set &= value && *value;
	g_string_append(result, value ?: "");
	return FALSE;
}

/* NULL if it names a variable that is not set here, as Slurm's are not on a login node. */
static char *configured_parent(void)
{
	const char *text = g_getenv(SCRATCH_VARIABLE) ?: "";
	g_autoptr(GRegex) variables =
		g_regex_new("(?|^(~)(?=/|$)|\\$(\\w+)|\\$\\{(\\w+)\\})", G_REGEX_RAW, 0, NULL);
	bool is_set = *text;
	g_autofree char *parent =
		g_regex_replace_eval(variables, text, -1, 0, 0, append_variable, &is_set, NULL);

	return is_set ? g_steal_pointer(&parent) : NULL;
}

/* TmpFS in slurm.conf. */
static char *slurms_folder(void)
{
	g_autoptr(GRegex) line = g_regex_new("^TmpFS *= (/.*)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
	g_autofree char *settings = NULL;
	g_autoptr(GMatchInfo) match = NULL;

	if (!node_name() ||
	    !child_check(&(Child){ STRINGS("scontrol", "show", "config") }, &settings, NULL) ||
	    !g_regex_match(line, settings, 0, &match))
		return NULL;
	g_autofree char *pattern = g_match_info_fetch(match, 1);
	GString *folder = g_string_new(pattern);
	g_string_replace(folder, "%n", node_name(), 1);
	return g_string_free(folder, FALSE);
}

/* Roots in a tmpfs would take the memory that the build needs. */
static char *claim_on_disk(const char *parent)
{
	struct statfs system;

	if (!parent || statfs(parent, &system) < 0 || !is_local(&system) || system.f_type == TMPFS_MAGIC ||
	    (system.f_flags & ST_NOEXEC))
		return NULL;
	return claim_or_explain(parent, NULL);
}

static char *claim_temporary(GError **error)
{
	/* Slurm sets TMPDIR to /tmp if it is unset, whatever TmpFS says. */
	const char *own = g_strcmp0(g_getenv("TMPDIR"), "/tmp") == 0 ? NULL : g_getenv("TMPDIR");
	char *folder = claim_on_disk(g_getenv("SLURM_TMPDIR")) ?: claim_on_disk(own);
	g_autofree char *slurms = folder ? NULL : slurms_folder();

	for (const char *const *parent = STRINGS(slurms ?: "/var/tmp", "/var/tmp", "/tmp");
	     !folder && *parent; parent++)
		folder = claim_on_disk(*parent);
	return folder ?: claim_or_explain(own ?: "/tmp", error);
}

static char *find_scratch(GError **error)
{
	bool is_in_cluster = g_getenv(CLUSTER_VARIABLE);

	g_autofree char *parent = configured_parent();
	g_autofree char *cache = paths_cache(NULL, NULL);
	struct statfs system = file_system_of(cache);

	if (parent && !node_is_login())
		return claim_or_explain(parent, error);
	if (!is_in_cluster && is_local(&system))
		return g_steal_pointer(&cache);
	/* A login node may lack the disk that the others have. */
	return (parent ? claim_or_explain(parent, NULL) : NULL) ?: claim_temporary(error);
}

void node_return_to(const char *scratch)
{
	chosen = g_intern_string(scratch);
}

const char *node_scratch(GError **error)
{
	if (!chosen) {
		g_autofree char *found = find_scratch(error);
		node_return_to(found);
	}
	return chosen;
}

bool node_scratch_is_apart(void)
{
	g_autofree char *cache = paths_cache(NULL, NULL);

	return node_scratch(NULL) && !g_str_equal(chosen, cache);
}

static bool drop_reusable(GError **error)
{
	g_auto(GStrv) areas = folder_list(chosen);

	for (char **area = areas; *area; area++) {
		g_autofree char *path = paths_scratch(*area, NULL);
		if (!g_strv_contains(STRINGS("locks", "work"), *area) && !folder_remove(path, error))
			return false;
	}
	return true;
}

bool node_enter_scratch(GError **error)
{
	if (!node_scratch(error))
		return false;
	if (!node_scratch_is_apart())
		return true;
	g_autofree char *canary = paths_scratch(CANARY, NULL);
	g_autofree char *lock_path = paths_scratch("locks", CANARY, NULL);
	/* systemd-tmpfiles passes over a folder that is locked. The descriptor stays open for good. */
	int folder = open(chosen, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder >= 0)
		flock(folder, LOCK_SH);
	g_auto(Fd) lock = lock_take(lock_path, LOCK_EXCLUSIVE, "the scratch folder", NULL, error);
	return lock >= 0 &&
	       (file_exists(canary) || (drop_reusable(error) && file_write(canary, "", 0, 0644, error)));
}

Scratch *node_temporary(GError **error)
{
	g_autofree char *incoming = node_scratch(error) ? paths_scratch("incoming", NULL) : NULL;

	hold_start();
	return incoming ? scratch_new(incoming, error) : NULL;
}
