/* The sandbox's file system. Every mount is made detached, and attached only after the host's root is
 * gone, /proc last: a link in the root, even one into /proc/self/fd, then has nothing outside to reach. */
#include "sandbox/setup.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/child.h"

/* Any folder will do: only this mount namespace sees what is mounted on it. */
#define STAGING "/tmp"

typedef struct {
	MountKind kind;
	char *target;
	GArray *layers; /* descriptors of folders, for an overlay that is still to be made */
	Fd tree;
} PendingMount;

/* All of the host's /sys that a sandbox has. The rest would show its GPUs, disks, interfaces and model. */
#define HOST_SYS                                                                                             \
	STRINGS(CPU_TOPOLOGY, "/sys/devices/system/node", "/sys/kernel/mm", "/sys/class/mem",                \
		"/sys/devices/virtual/mem")
#define EMPTY_SYS                                                                                            \
	STRINGS("/sys/block", "/sys/bus", "/sys/class/net", "/sys/dev/block", "/sys/dev/char",               \
		"/sys/devices", "/sys/firmware", "/sys/fs/cgroup", "/sys/kernel", "/sys/module")

struct OpenMounts {
	PendingMount root;
	Fd upper, scratch;
	GArray *mounts;
};

static bool open_layers(PendingMount *pending, char **folders, GError **error)
{
	pending->layers = g_array_new(FALSE, FALSE, sizeof(int));
	for (; *folders; folders++) {
		int fd = file_open(*folders, O_PATH | O_DIRECTORY, 0, error);
		if (fd < 0)
			return false;
		g_array_append_val(pending->layers, fd);
	}
	return true;
}

static bool open_bind(PendingMount *pending, const char *source, GError **error)
{
	pending->tree = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
	if (pending->tree >= 0)
		return true;
	if (errno == EPERM || errno == ENOSYS)
		return setup_refused("mount in a user namespace", error);
	return error_set_errno(error, ERROR_HOST, "cannot bind %s", source);
}

static bool plan_mount(OpenMounts *opened, MountKind kind, char **sources, const char *target, GError **error)
{
	PendingMount pending = { kind, g_strdup(target), .tree = -1 };
	bool ok = kind == MOUNT_LAYERS ? open_layers(&pending, sources, error)
				       : open_bind(&pending, *sources, error);

	g_array_append_val(opened->mounts, pending);
	return ok;
}

static bool plan_bind(OpenMounts *opened, MountKind kind, const char *source, const char *target,
		      GError **error)
{
	return plan_mount(opened, kind, (char **)STRINGS(source), target, error);
}

static bool open_root(const Sandbox *sandbox, OpenMounts *opened, GError **error)
{
	if (!sandbox->layers)
		return open_bind(&opened->root, sandbox->upper, error);
	g_autofree char *scratch = g_build_filename(sandbox->upper, "../overlay", NULL);
	opened->upper = file_open(sandbox->upper, O_PATH | O_DIRECTORY, 0, error);
	opened->scratch = opened->upper < 0 ? -1 : file_open(scratch, O_PATH | O_DIRECTORY, 0, error);
	return opened->scratch >= 0 && open_layers(&opened->root, sandbox->layers, error);
}

/* On failure nothing is freed: the process is about to end. */
OpenMounts *setup_open_mounts(const Sandbox *sandbox, GError **error)
{
	OpenMounts *opened = g_new(OpenMounts, 1);

	*opened = (OpenMounts){ .upper = -1,
				.scratch = -1,
				.mounts = g_array_new(FALSE, FALSE, sizeof(PendingMount)) };
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
		setup_refused("mount in a user namespace", error);
		return NULL;
	}
	bool ok = open_root(sandbox, opened, error);
	for (const char *const *node = STRINGS("/dev/null", "/dev/zero", "/dev/full", "/dev/random",
					       "/dev/urandom", "/dev/tty");
	     ok && *node; node++)
		ok = plan_bind(opened, MOUNT_DEVICE, *node, *node, error);
	for (const char *const *part = HOST_SYS; ok && *part; part++)
		ok = !file_exists(*part) || plan_bind(opened, MOUNT_READ_ONLY, *part, *part, error);
	if (ok && setup_emulates(sandbox) && sandbox->features.private_binfmt) {
		g_autofree char *qemu = sandbox_find_qemu(sandbox->machine, error);
		ok = qemu && plan_bind(opened, MOUNT_READ_ONLY, qemu, SANDBOX_QEMU, error);
	}
	for (guint i = 0; ok && i < sandbox->mounts->len; i++) {
		const Mount *mount = sandbox->mounts->pdata[i];
		ok = plan_mount(opened, mount->kind, mount->sources, mount->target, error);
	}
	return ok ? opened : NULL;
}

int setup_detached_mount(const char *type, unsigned long flags, const char *options)
{
	if (mount(type, STAGING, type, flags, options) < 0)
		return -1;
	int tree = open_tree(AT_FDCWD, STAGING, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	umount2(STAGING, MNT_DETACH);
	return tree;
}

/* Descriptors stand for the paths, which may be long or hold commas and colons. */
static bool make_overlay(PendingMount *pending, const char *writable, GError **error)
{
	g_autoptr(GString) options = g_string_new("userxattr,lowerdir=");

	for (guint i = 0; i < pending->layers->len; i++)
		g_string_append_printf(options, "%s%d", i ? ":" : "", g_array_index(pending->layers, int, i));
	g_string_append(options, writable);
	pending->tree =
		chdir("/proc/self/fd") < 0 ? -1 : setup_detached_mount("overlay", MS_NODEV, options->str);
	if (pending->tree < 0)
		return error_set_errno(error, ERROR_HOST, "cannot mount an overlay");
	for (guint i = 0; i < pending->layers->len; i++)
		close(g_array_index(pending->layers, int, i));
	return true;
}

static bool make_overlays(OpenMounts *opened, GError **error)
{
	/* Without `volatile`, every unmount would wait for the whole file system to be written out. */
	g_autofree char *writable =
		g_strdup_printf(",upperdir=%d,workdir=%d,volatile", opened->upper, opened->scratch);

	if (opened->root.layers && !make_overlay(&opened->root, writable, error))
		return false;
	fd_close(&opened->upper);
	fd_close(&opened->scratch);
	for (guint i = 0; i < opened->mounts->len; i++) {
		PendingMount *pending = &g_array_index(opened->mounts, PendingMount, i);
		if (pending->layers && !make_overlay(pending, "", error))
			return false;
	}
	return true;
}

/* A new sysfs lists the interfaces of the sandbox's network namespace. The kernel refuses it to a sandbox
 * that has none of its own, and where a container hides parts of /sys. */
static void plan_own_interfaces(OpenMounts *opened)
{
	if (mount("sysfs", STAGING, "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return;
	for (const char *const *part = STRINGS("/class/net", "/devices/virtual/net"); *part; part++) {
		g_autofree char *source = g_strconcat(STAGING, *part, NULL);
		PendingMount pending = { MOUNT_READ_ONLY };
		if (!open_bind(&pending, source, NULL))
			continue;
		pending.target = g_strconcat("/sys", *part, NULL);
		/* What the caller mounts on /sys covers them. */
		g_array_prepend_val(opened->mounts, pending);
	}
	umount2(STAGING, MNT_DETACH);
}

static bool pivot(Fd *root, GError **error)
{
	if (move_mount(*root, "", AT_FDCWD, STAGING, MOVE_MOUNT_F_EMPTY_PATH) < 0 || chdir(STAGING) < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return setup_refused("change to the sandbox's root", error);
	fd_close(root);
	return true;
}

static bool make_own_file_systems(GError **error)
{
	static const struct {
		const char *target, *type, *options;
	} file_systems[] = {
		{ "/dev", "tmpfs", "mode=755" },
		{ "/dev/shm", "tmpfs", "mode=1777" },
		{ "/dev/pts", "devpts", "newinstance,ptmxmode=666,mode=620" },
		{ "/run", "tmpfs", "mode=755" },
		{ "/sys", "tmpfs", "mode=555" },
		{ "/tmp", "tmpfs", "mode=1777" },
	};
	static const struct {
		const char *path, *target;
	} links[] = {
		{ "/dev/fd", "/proc/self/fd" },	      { "/dev/stdin", "/proc/self/fd/0" },
		{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
		{ "/dev/ptmx", "pts/ptmx" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(file_systems); i++) {
		const char *type = file_systems[i].type;
		if (!folder_make(file_systems[i].target, error))
			return false;
		if (mount(type, file_systems[i].target, type, MS_NOSUID, file_systems[i].options) < 0)
			return error_set_errno(error, ERROR_HOST, "cannot mount %s", file_systems[i].target);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
		if (symlink(links[i].target, links[i].path) < 0)
			return error_set_errno(error, ERROR_HOST, "cannot make %s", links[i].path);
	for (const char *const *folder = EMPTY_SYS; *folder; folder++)
		if (!folder_make(*folder, error))
			return false;
	return true;
}

static bool make_mount_point(const char *target, int tree, GError **error)
{
	g_autofree char *parent = g_path_get_dirname(target);
	struct stat status;

	if (fstat(tree, &status) == 0 && S_ISDIR(status.st_mode))
		return folder_make(target, error);
	if (file_exists(target))
		return true;
	g_auto(Fd) fd = folder_make(parent, error) ? file_open(target, O_WRONLY | O_CREAT, 0644, error) : -1;
	return fd >= 0;
}

static bool make_read_only(const char *target, unsigned depth)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_RDONLY };
	struct statvfs status;

	if (mount_setattr(AT_FDCWD, target, depth, &attributes, sizeof(attributes)) == 0)
		return true;
	/* Before Linux 5.12. The host's flags are locked, and must be given again. */
	return errno == ENOSYS && statvfs(target, &status) == 0 &&
	       mount(NULL, target, NULL,
		     MS_REMOUNT | MS_BIND | MS_RDONLY | (status.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)),
		     NULL) == 0;
}

static bool attach(PendingMount *pending, GError **error)
{
	if (!make_mount_point(pending->target, pending->tree, error))
		return false;
	if (move_mount(pending->tree, "", AT_FDCWD, pending->target,
		       MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) < 0 ||
	    (pending->kind == MOUNT_READ_ONLY && !make_read_only(pending->target, AT_RECURSIVE)))
		return error_set_errno(error, ERROR_HOST, "cannot mount %s in the sandbox", pending->target);
	fd_close(&pending->tree);
	return true;
}

static bool write_files(const Sandbox *sandbox, GError **error)
{
	GHashTableIter files;
	void *path, *text;

	g_hash_table_iter_init(&files, sandbox->files);
	while (g_hash_table_iter_next(&files, &path, &text)) {
		g_autofree char *parent = g_path_get_dirname(path);
		if (!folder_make(parent, error) || !file_write(path, text, -1, 0644, error))
			return false;
	}
	return true;
}

bool setup_enter_root(const Sandbox *sandbox, OpenMounts *opened, GError **error)
{
	/* The kernel grants a new /proc only while the host's is still in sight. */
	PendingMount proc = { MOUNT_WRITABLE, "/proc",
			      .tree = setup_detached_mount("proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) };

	if (proc.tree < 0)
		return setup_refused("mount /proc in a user namespace", error);
	plan_own_interfaces(opened);
	if (!make_overlays(opened, error) || !pivot(&opened->root.tree, error) ||
	    !make_own_file_systems(error) || !write_files(sandbox, error))
		return false;
	for (guint i = 0; i < opened->mounts->len; i++)
		if (!attach(&g_array_index(opened->mounts, PendingMount, i), error))
			return false;
	if (!make_read_only("/sys", 0))
		return error_set_errno(error, ERROR_HOST, "cannot mount /sys in the sandbox");
	if (!setup_emulates(sandbox))
		return attach(&proc, error);
	return processor_describe(sandbox->machine, error) && attach(&proc, error) &&
	       processor_cover_proc(error);
}
