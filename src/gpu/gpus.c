#include "gpu/gpus.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "inspect/processor.h"

#define OVERRIDE_VARIABLE "HSA_OVERRIDE_GFX_VERSION"

enum {
	PROPERTIES_SIZE_LIMIT = 64 * 1024,
	CAPABILITY_SRAMECC = 0x04000000,
};

const char *gpus_topology_folder(void)
{
	const char *folder = g_getenv("PKGFERRY_KFD_TOPOLOGY");

	return folder && *folder ? folder : "/sys/devices/virtual/kfd/kfd/topology";
}

/* The number on the line "NAME NUMBER", or 0. */
static guint64 property(char **lines, const char *name)
{
	size_t length = strlen(name);

	for (char **line = lines; *line; line++)
		if (strncmp(*line, name, length) == 0 && (*line)[length] == ' ')
			return g_ascii_strtoull(*line + length + 1, NULL, 10);
	return 0;
}

/* `version` is major * 10000 + minor * 100 + step. NULL if it names no processor. */
static char *target_of(guint64 version, guint64 capability)
{
	g_autofree char *name = g_strdup_printf("gfx%" G_GUINT64_FORMAT "%x%x", version / 10000,
						(unsigned)(version / 100 % 100), (unsigned)(version % 100));
	const Processor *processor = processor_find(name);
	Target target;

	if (version < 10000 || !target_parse(name, &target, NULL))
		return NULL;
	if (processor && processor_has(processor, FEATURE_SRAMECC))
		target.features[FEATURE_SRAMECC] = capability & CAPABILITY_SRAMECC ? FEATURE_ON : FEATURE_OFF;
	return target_format(&target);
}

/* From "MAJOR.MINOR.STEP", in decimal; 0 if it is not that. */
static guint64 overridden_version(const char *const *environment, guint64 node)
{
	g_autofree char *for_node = g_strdup_printf(OVERRIDE_VARIABLE "_%" G_GUINT64_FORMAT, node);
	const char *text = g_environ_getenv((char **)environment, for_node);
	guint64 version = 0, number;

	if (!text)
		text = g_environ_getenv((char **)environment, OVERRIDE_VARIABLE);
	g_auto(GStrv) parts = g_strsplit(text ? text : "", ".", -1);
	for (char **part = parts; *part; part++) {
		if (!g_ascii_string_to_unsigned(*part, 10, 0, 99, &number, NULL))
			return 0;
		version = version * 100 + number;
	}
	return g_strv_length(parts) == 3 ? version : 0;
}

static json_t *read_node(const char *folder, guint64 node, const char *const *environment)
{
	g_autofree char *path = g_build_filename(folder, "properties", NULL);
	g_autofree char *text = file_read(path, PROPERTIES_SIZE_LIMIT, NULL, NULL);
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);

	if (property(lines, "simd_count") == 0)
		return NULL; /* a CPU */

	guint64 capability = property(lines, "capability");
	g_autofree char *target = target_of(property(lines, "gfx_target_version"), capability);
	g_autofree char *override = target_of(overridden_version(environment, node), capability);
	json_t *gpu = json_object();
	document_set_integer(gpu, "node", (int64_t)node);
	document_set_string(gpu, "target", target);
	document_set_string(gpu, "override", override);
	document_set_integer(gpu, "render_minor", (uint32_t)property(lines, "drm_render_minor"));
	document_set_integer(gpu, "device_id", (uint32_t)property(lines, "device_id"));
	return gpu;
}

json_t *gpus_find(const char *topology, const char *const *environment)
{
	g_autofree char *nodes = g_build_filename(topology, "nodes", NULL);
	g_auto(GStrv) names = folder_list(nodes);
	json_t *gpus = json_array();
	guint64 node;

	for (char **name = names; *name; name++) {
		if (!g_ascii_string_to_unsigned(*name, 10, 0, G_MAXINT32, &node, NULL))
			continue;
		g_autofree char *folder = g_build_filename(nodes, *name, NULL);
		json_t *gpu = read_node(folder, node, environment);
		size_t place = json_array_size(gpus);
		while (place > 0 && (guint64)document_integer(json_array_get(gpus, place - 1), "node") > node)
			place--;
		if (gpu)
			json_array_insert_new(gpus, place, gpu);
	}
	return gpus;
}

const char *gpu_effective_target(const json_t *gpu)
{
	const char *override = document_string(gpu, "override");

	return override ? override : document_string(gpu, "target");
}

char *gpus_describe(const json_t *gpus)
{
	g_autoptr(json_t) counts = json_object();
	GString *text = g_string_new(NULL);
	const char *name;
	json_t *count;

	document_each(gpu, gpus) {
		g_autofree char *unknown = g_strdup_printf("unknown (PCI device %04x)",
							   (unsigned)document_integer(gpu, "device_id"));
		const char *key = document_string(gpu, "target") ? document_text(gpu, "target") : unknown;
		document_set_integer(counts, key, document_integer(counts, key) + 1);
	}
	json_object_foreach(counts, name, count) {
		g_string_append(text, text->len ? ", " : "");
		if (json_integer_value(count) > 1)
			g_string_append_printf(text, "%d x ", (int)json_integer_value(count));
		g_string_append(text, name);
	}
	return g_string_free(text, FALSE);
}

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
