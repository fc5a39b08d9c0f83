#include "gpu/device.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	LOCK_POLL_US = 100 * 1000
};

static char *node_path(const char *name)
{
	const char *folder = g_getenv("PKGFERRY_DEV_FOLDER");

	return g_build_filename(folder && *folder ? folder : "/dev", name, NULL);
}

static char *render_node_name(const json_t *gpu)
{
	return g_strdup_printf("dri/renderD%d", (int)document_integer(gpu, "render_minor"));
}

/* The test runs under another uid, so it gets at a node as one of its group or as anyone, never as its
 * owner or through logind's access list. */
static bool builder_may_use(const struct stat *status)
{
	const mode_t for_all = S_IROTH | S_IWOTH, for_group = S_IRGRP | S_IWGRP;

	return (status->st_mode & for_all) == for_all || (status->st_mode & for_group) == for_group;
}

static int open_node(const char *name, GError **error)
{
	g_autofree char *path = node_path(name);
	g_auto(Fd) fd = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && builder_may_use(&status))
		return g_steal_fd(&fd);
	error_set(error, ERROR_HOST, "cannot use %s: %s%s", path, g_strerror(fd < 0 ? errno : EACCES),
		  fd >= 0 || errno == EACCES
			  ? "; it takes the mode 0660 and a user in its group, usually render"
			  : "");
	return -1;
}

/* The lock is on the node itself, so that it holds among all users of the host. `*is_busy` tells whether
 * waiting may help. */
static json_t *take_free(const json_t *gpus, Fd *lock, bool *is_busy, GError **error)
{
	g_autoptr(GError) fault = NULL;

	*is_busy = false;
	document_each(gpu, gpus) {
		g_autofree char *name = render_node_name(gpu);
		g_auto(Fd) fd = open_node(name, fault ? NULL : &fault);
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
			*lock = g_steal_fd(&fd);
			return gpu;
		}
		*is_busy = *is_busy || fd >= 0;
	}
	if (!*is_busy)
		g_propagate_error(error, g_steal_pointer(&fault));
	return NULL;
}

json_t *gpu_device_take(const json_t *gpus, Fd *lock, Reporter *reporter, GError **error)
{
	g_auto(Fd) kfd = open_node("kfd", error);
	bool is_busy = false;
	json_t *gpu = kfd < 0 ? NULL : take_free(gpus, lock, &is_busy, error);

	if (!gpu && is_busy)
		reporter_note(reporter, "Waiting for a GPU, which another test holds");
	for (int64_t round = 0; !gpu && is_busy; round++) {
		/* This also keeps --silence-timeout from ending the wait. */
		reporter_progress(reporter, "waiting for a GPU", round, 0);
		g_usleep(LOCK_POLL_US);
		gpu = take_free(gpus, lock, &is_busy, error);
	}
	reporter_progress(reporter, NULL, 0, 0);
	return gpu;
}

void gpu_device_add(Sandbox *sandbox, const json_t *gpu)
{
	g_autofree char *render = render_node_name(gpu);
	const char *names[] = { "kfd", render };
	gid_t groups[G_N_ELEMENTS(names)];
	size_t count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *source = node_path(names[i]);
		g_autofree char *target = g_build_filename("/dev", names[i], NULL);
		struct stat status;
		sandbox_mount(sandbox, MOUNT_DEVICE, source, target);
		if (stat(source, &status) == 0 && status.st_gid != 0)
			groups[count++] = status.st_gid;
	}
	/* The runtime reads the topology and the PCI devices. */
	sandbox_mount(sandbox, MOUNT_READ_ONLY, "/sys", "/sys");
	/* Root is seldom in the nodes' groups, and its own are not for the test to have. */
	sandbox->keep_groups = geteuid() != 0 || setgroups(count, groups) == 0;
}
