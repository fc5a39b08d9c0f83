/* AMD's GPUs, from the topology that the kernel's KFD driver publishes. */
#include "gpu/vendor.h"

#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "inspect/processor.h"

#define OVERRIDE_VARIABLE "HSA_OVERRIDE_GFX_VERSION"
#define PCI_VENDOR_AMD "0x1002"

enum {
	PROPERTIES_SIZE_LIMIT = 64 * 1024,
	CAPABILITY_SRAMECC = 0x04000000,
};

static const char *topology_folder(const char *const *environment)
{
	return gpu_folder(environment, "PKGFERRY_KFD_TOPOLOGY", "/sys/devices/virtual/kfd/kfd/topology");
}

/* "" if it cannot be read. */
static char *read_attribute(const char *folder, const char *entry, const char *name)
{
	g_autofree char *path = g_build_filename(folder, entry, name, NULL);

	return file_read(path, PROPERTIES_SIZE_LIMIT, NULL, NULL) ?: g_strdup("");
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

static const char *override_of(const json_t *gpu, const char *const *environment)
{
	const json_t *number = json_object_get(gpu, "number");
	g_autofree char *own = g_strdup_printf(OVERRIDE_VARIABLE "_%d", (int)json_integer_value(number));

	return (number ? g_environ_getenv((char **)environment, own) : NULL)
		       ?: g_environ_getenv((char **)environment, OVERRIDE_VARIABLE);
}

/* From "MAJOR.MINOR.STEP", in decimal; 0 if it is not that. */
static guint64 parse_version(const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text ? text : "", ".", -1);
	guint64 version = 0, number;

	for (char **part = parts; *part; part++) {
		if (!g_ascii_string_to_unsigned(*part, 10, 0, 99, &number, NULL))
			return 0;
		version = version * 100 + number;
	}
	return g_strv_length(parts) == 3 ? version : 0;
}

/* The runtime numbers the nodes anew, CPUs included, without those that it cannot reach. */
static json_t *describe_gpu(char **lines, int64_t node, int64_t *next_number, const char *const *environment)
{
	guint64 capability = property(lines, "capability"), unique_id = property(lines, "unique_id");
	g_autofree char *target = target_of(property(lines, "gfx_target_version"), capability);
	g_autofree char *uuid = g_strdup_printf("GPU-%016" G_GINT64_MODIFIER "x", unique_id);
	json_t *gpu = json_pack("{ss sI}", "vendor", vendor_name(VENDOR_AMD), "node", (json_int_t)node);

	document_set_string(gpu, "target", target);
	document_set_string(gpu, "uuid", unique_id ? uuid : NULL);
	document_set_integer(gpu, "render_minor", (uint32_t)property(lines, "drm_render_minor"));
	document_set_integer(gpu, "device_id", (uint32_t)property(lines, "device_id"));
	if (gpu_is_counted(gpu, environment))
		document_set_integer(gpu, "number", (*next_number)++);
	g_autofree char *override = target_of(parse_version(override_of(gpu, environment)), capability);
	document_set_string(gpu, "override", override);
	return gpu;
}

static int compare_numbers(const void *first, const void *second)
{
	return strverscmp(*(char *const *)first, *(char *const *)second);
}

static json_t *list_gpus(const char *const *environment)
{
	g_autofree char *nodes = g_build_filename(topology_folder(environment), "nodes", NULL);
	g_auto(GStrv) names = folder_list(nodes);
	json_t *gpus = json_array();
	int64_t next_number = 0, node;

	qsort(names, g_strv_length(names), sizeof(*names), compare_numbers);
	for (char **name = names; *name; name++) {
		g_autofree char *text = read_attribute(nodes, *name, "properties");
		g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
		/* The kernel refuses to describe a GPU that the cgroup forbids. */
		if (!*text || !g_ascii_string_to_signed(*name, 10, 0, G_MAXINT32, &node, NULL))
			continue;
		if (property(lines, "simd_count") == 0)
			next_number++;
		else
			json_array_append_new(gpus, describe_gpu(lines, node, &next_number, environment));
	}
	return gpus;
}

/* Graphics cards are of PCI class 3, and accelerators of 0x12. */
static bool has_amd_card(const char *const *environment)
{
	const char *devices = gpu_folder(environment, "PKGFERRY_PCI_DEVICES", "/sys/bus/pci/devices");
	g_auto(GStrv) names = folder_list(devices);

	for (char **name = names; *name; name++) {
		g_autofree char *vendor = read_attribute(devices, *name, "vendor");
		g_autofree char *class = read_attribute(devices, *name, "class");
		if (g_str_has_prefix(vendor, PCI_VENDOR_AMD) &&
		    (g_str_has_prefix(class, "0x03") || g_str_has_prefix(class, "0x12")))
			return true;
	}
	return false;
}

/* A render node says less: it may be anyone's. */
static bool has_render_node(const char *const *environment)
{
	g_autofree char *dri = gpu_node_path(environment, "dri");
	g_auto(GStrv) names = folder_list(dri);

	for (char **name = names; *name; name++) {
		g_autofree char *vendor = read_attribute("/sys/class/drm", *name, "device/vendor");
		if (g_str_has_prefix(*name, "renderD") && !*vendor)
			return true;
	}
	return false;
}

static char *explain_absence(const char *const *environment)
{
	bool has_kfd = file_exists(topology_folder(environment)), has_card = has_amd_card(environment);

	if (has_kfd && has_card)
		return g_strdup("this host has an AMD GPU, but KFD does not offer it; the kernel's log or "
				"the cgroup's list of devices says why");
	if (!has_kfd && (has_card || has_render_node(environment)))
		return g_strdup_printf("this host has %s GPU, but its kernel has no KFD; ROCm needs amdgpu "
				       "with CONFIG_HSA_AMD",
				       has_card ? "an AMD" : "a");
	return NULL;
}

static char *render_node(const json_t *gpu)
{
	return g_strdup_printf("dri/renderD%d", (int)document_integer(gpu, "render_minor"));
}

static bool equip(Sandbox *sandbox, const json_t *gpu, GError **error G_GNUC_UNUSED)
{
	const char *target = gpu_effective_target(gpu),
		   *override = override_of(gpu, (const char *const *)environ);
	g_autofree char *processor = g_strndup(target, strcspn(target, ":"));

	/* Arch's scripts give hipcc no target. */
	sandbox_setenv(sandbox, "HCC_AMDGPU_TARGET", processor);
	/* The GPU has another number in the sandbox, where it is the only one. */
	if (override)
		sandbox_setenv(sandbox, OVERRIDE_VARIABLE, override);
	return true;
}

static void export_targets(Sandbox *sandbox, char **targets)
{
	g_autofree char *for_cmake = g_strjoinv(";", targets);
	g_autofree char *for_hipcc = g_strjoinv(",", targets);

	for (const char *const *name = STRINGS("GPU_TARGETS", "AMDGPU_TARGETS", "CMAKE_HIP_ARCHITECTURES",
					       "PYTORCH_ROCM_ARCH", "PKGFERRY_GPU_TARGETS");
	     *name; name++)
		sandbox_setenv(sandbox, *name, for_cmake);
	sandbox_setenv(sandbox, "HCC_AMDGPU_TARGET", for_hipcc);
}

const GpuVendor gpu_amd = {
	.list = list_gpus,
	.selectors = STRINGS("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
	.explain_absence = explain_absence,
	.unknown_target = "the kernel does not name this host's GPU; HSA_OVERRIDE_GFX_VERSION can",
	.absent_node = "a container needs /dev/kfd and /dev/dri",
	.own_node = render_node,
	.shared_nodes = STRINGS("kfd"),
	.equip = equip,
	.export_targets = export_targets,
};
