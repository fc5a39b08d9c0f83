/* A GPU's device nodes: who may open them, whose turn it is, and their way into the sandbox. */
#include "gpu/vendor.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"

enum {
	LOCK_POLL_US = 100 * 1000
};

typedef struct {
	const json_t *gpu;
	const Identity *identity;
} Trial;

static char *node_path(const char *name)
{
	return gpu_node_path((const char *const *)environ, name);
}

static GStrv list_nodes(const json_t *gpu)
{
	const GpuVendor *vendor = gpu_vendors[gpu_vendor(gpu)];
	g_autofree char *own = vendor->own_node(gpu);

	return strings_join(vendor->shared_nodes, STRINGS(own));
}

/* Leaves this process with the groups that the test is to keep. Those of a user are all that it can have.
 * Root is seldom in the nodes' groups, and its own are not for the test. */
static bool take_groups(char **nodes)
{
	g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(gid_t));
	struct stat status;

	for (char **name = nodes; *name; name++) {
		g_autofree char *path = node_path(*name);
		if (stat(path, &status) == 0 && status.st_gid != 0)
			g_array_append_val(groups, status.st_gid);
	}
	return geteuid() != 0 || setgroups(groups->len, (gid_t *)groups->data) == 0;
}

static json_t *refuse(const json_t *gpu, const char *name, GError **error)
{
	int cause = errno;
	g_autofree char *path = node_path(name);
	const char *advice = cause == EACCES ? "the test has a uid of its own, so it takes the mode 0666, or "
					       "0660 and a user in the node's group, usually render or video"
			     : cause == ENOENT ? gpu_vendors[gpu_vendor(gpu)]->absent_node
					       : NULL;

	error_set(error, ERROR_HOST, "cannot use %s: %s%s%s", path, g_strerror(cause), advice ? "; " : "",
		  advice ?: "");
	return NULL;
}

/* The kernel is asked, because a mode does not tell whether we get in as the owner, through logind's access
 * list or as one of the group, and only the last holds for the test too. */
static json_t *try_as_builder(void *data, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	const Trial *trial = data;
	g_auto(GStrv) nodes = list_nodes(trial->gpu);
	g_autofree int *fds = g_new(int, g_strv_length(nodes));
	uid_t user = trial->identity->builder_uid;
	gid_t group = trial->identity->builder_gid;

	for (size_t i = 0; nodes[i]; i++) {
		g_autofree char *path = node_path(nodes[i]);
		if ((fds[i] = open(path, O_PATH | O_CLOEXEC)) < 0)
			return refuse(trial->gpu, nodes[i], error);
	}
	if ((!take_groups(nodes) && setgroups(0, NULL) < 0) || setresgid(group, group, group) < 0 ||
	    setresuid(user, user, user) < 0) {
		error_set_errno(error, ERROR_HOST, "cannot try the GPU as the builder");
		return NULL;
	}
	/* The sandbox gets the nodes themselves, so the folders above them do not count. */
	for (size_t i = 0; nodes[i]; i++) {
		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fds[i]);
		if (access(path, R_OK | W_OK) < 0)
			return refuse(trial->gpu, nodes[i], error);
	}
	return json_true();
}

bool gpu_device_check(const json_t *gpu, const Identity *identity, GError **error)
{
	g_autoptr(json_t) result = relay_call(try_as_builder, &(Trial){ gpu, identity }, NULL, error);

	return result != NULL;
}

/* The lock is on the node itself, so that it holds among all users of the host. `*is_busy` tells whether
 * waiting may help. */
static json_t *take_free(const json_t *gpus, Fd *lock, bool *is_busy, GError **error)
{
	g_autoptr(GError) fault = NULL;

	*is_busy = false;
	document_each(gpu, gpus) {
		g_autofree char *name = gpu_vendors[gpu_vendor(gpu)]->own_node(gpu);
		g_autofree char *path = node_path(name);
		g_auto(Fd) fd = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
		if (fd < 0) {
			refuse(gpu, name, fault ? NULL : &fault);
		} else if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
			*lock = g_steal_fd(&fd);
			return gpu;
		}
		*is_busy = *is_busy || fd >= 0;
	}
	if (!*is_busy)
		g_propagate_error(error, g_steal_pointer(&fault));
	return NULL;
}

json_t *gpu_device_take(const json_t *gpus, const Identity *identity, Fd *lock, Reporter *reporter,
			GError **error)
{
	g_autoptr(json_t) usable = json_array();
	g_autoptr(GError) fault = NULL;
	bool is_busy = false;

	document_each(gpu, gpus)
		if (gpu_device_check(gpu, identity, fault ? NULL : &fault))
			json_array_append(usable, gpu);
	if (json_array_size(usable) == 0) {
		g_propagate_error(error, g_steal_pointer(&fault));
		return NULL;
	}
	json_t *gpu = take_free(usable, lock, &is_busy, error);
	if (!gpu && is_busy)
		reporter_note(reporter, "Waiting for a GPU, which another test holds");
	for (int64_t round = 0; !gpu && is_busy; round++) {
		/* This also keeps --silence-timeout from ending the wait. */
		reporter_progress(reporter, "waiting for a GPU", round, 0);
		g_usleep(LOCK_POLL_US);
		gpu = take_free(usable, lock, &is_busy, error);
	}
	reporter_progress(reporter, NULL, 0, 0);
	return gpu;
}

bool gpu_device_add(Sandbox *sandbox, const json_t *gpu, GError **error)
{
	const char *target = gpu_effective_target(gpu);
	g_autofree char *processor = g_strndup(target, strcspn(target, ":"));
	g_auto(GStrv) nodes = list_nodes(gpu);

	for (char **name = nodes; *name; name++) {
		g_autofree char *source = node_path(*name);
		g_autofree char *inside = g_build_filename("/dev", *name, NULL);
		sandbox_mount(sandbox, MOUNT_DEVICE, source, inside);
	}
	/* The runtimes read the topology and the PCI devices. */
	sandbox_mount(sandbox, MOUNT_READ_ONLY, "/sys", "/sys");
	sandbox->keep_groups = take_groups(nodes);
	sandbox_setenv(sandbox, "PKGFERRY_GPU", processor);
	return gpu_vendors[gpu_vendor(gpu)]->equip(sandbox, gpu, error);
}
