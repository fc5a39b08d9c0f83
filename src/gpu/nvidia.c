/* NVIDIA's cards. Half of their driver is libraries, which must be of the kernel module's version. */
#include "gpu/vendor.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/child.h"
#include "inspect/cuda_target.h"

#define DRIVER_LIBRARY "libcuda.so.1"

enum {
	INFORMATION_SIZE_LIMIT = 64 * 1024
};

/* The first group of the first match, or NULL. */
static char *find_in(const char *text, const char *pattern)
{
	g_autoptr(GRegex) regex =
		g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return regex && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Only the driver's own tool tells the compute capability, and the UUID of a card that sleeps. */
static char *ask_driver(const char *const *environment)
{
	const Child child = { STRINGS("nvidia-smi", "--query-gpu=pci.bus_id,uuid,compute_cap",
				      "--format=csv,noheader"),
			      .environment = environment };
	char *answer = NULL;

	child_run(&child, &answer, NULL, NULL);
	return answer ?: g_strdup("");
}

json_t *nvidia_describe(const char *address, const char *information, const char *answer)
{
	g_autofree char *minor = find_in(information, "^Device Minor:\\s*(\\d{1,3})$");
	g_autofree char *excluded = find_in(information, "^GPU Excluded:\\s*(Yes)");
	g_autofree char *model = find_in(information, "^Model:\\s*(.+)");
	g_autofree char *quoted = g_regex_escape_string(address, -1);
	g_autofree char *pattern = g_strdup_printf("^0*%s, (.*)", quoted);
	g_autofree char *row = find_in(answer, pattern);
	g_autofree char *uuid = find_in(row ?: "", "^(GPU-[0-9a-f-]+),");
	g_autofree char *major = find_in(row ?: "", ", ([1-9]\\d?)\\.\\d$");

	if (!minor || excluded)
		return NULL;
	g_autofree char *target =
		row && major ? g_strdup_printf("sm_%s%c", major, row[strlen(row) - 1]) : NULL;
	json_t *gpu = json_pack("{ss}", "vendor", vendor_name(VENDOR_NVIDIA));
	document_set_string(gpu, "target", target);
	document_set_string(gpu, "uuid", uuid);
	document_set_string(gpu, "model", model);
	document_set_integer(gpu, "minor", g_ascii_strtoll(minor, NULL, 10));
	return gpu;
}

/* In the order of their PCI addresses. */
static json_t *list_gpus(const char *const *environment)
{
	g_autofree char *folder = g_build_filename(
		gpu_folder(environment, "PKGFERRY_NVIDIA_DRIVER", "/proc/driver/nvidia"), "gpus", NULL);
	g_auto(GStrv) addresses = folder_list(folder);
	g_autofree char *answer = *addresses ? ask_driver(environment) : NULL;
	json_t *gpus = json_array();

	for (char **address = addresses; *address; address++) {
		g_autofree char *path = g_build_filename(folder, *address, "information", NULL);
		g_autofree char *information = file_read(path, INFORMATION_SIZE_LIMIT, NULL, NULL);
		json_t *gpu = information ? nvidia_describe(*address, information, answer) : NULL;
		if (gpu)
			json_array_append_new(gpus, gpu);
	}
	return gpus;
}

static char *card_node(const json_t *gpu)
{
	return g_strdup_printf("nvidia%d", (int)document_integer(gpu, "minor"));
}

static void find_library(json_t *paths, const char *name)
{
	void *library = dlopen(name, RTLD_LAZY);
	struct link_map *map;
	char path[PATH_MAX];

	if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path))
		document_set_string(paths, name, path);
}

/* Asks the host's loader, in a child, since the libraries' constructors run. */
static json_t *find_libraries(void *data G_GNUC_UNUSED, Reporter *reporter G_GNUC_UNUSED, GError **error)
{
	g_autoptr(json_t) paths = json_object();

	for (const char *const *name =
		     STRINGS(DRIVER_LIBRARY, "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4",
			     "libnvidia-nvvm70.so.4", "libnvidia-ml.so.1");
	     *name; name++)
		find_library(paths, *name);
	if (!document_string(paths, DRIVER_LIBRARY)) {
		error_set(error, ERROR_HOST,
			  "this host has no " DRIVER_LIBRARY "; install the libraries of NVIDIA's driver");
		return NULL;
	}
	/* This one goes by the driver's version. */
	g_autofree char *versioned = g_strconcat(
		"libnvidia-gpucomp", g_strrstr(document_text(paths, DRIVER_LIBRARY), ".so"), NULL);
	find_library(paths, versioned);
	json_object_set(paths, "libcuda.so", json_object_get(paths, DRIVER_LIBRARY));
	return g_steal_pointer(&paths);
}

static bool equip(Sandbox *sandbox, const json_t *gpu, GError **error)
{
	g_autoptr(json_t) libraries = relay_call(find_libraries, NULL, NULL, error);
	g_autofree char *tool = g_find_program_in_path("nvidia-smi");
	const char *name;
	json_t *path;

	if (!libraries)
		return false;
	/* They cover those of the root's nvidia-utils, which may be of another version. */
	json_object_foreach(libraries, name, path) {
		g_autofree char *target = g_build_filename("/usr/lib", name, NULL);
		sandbox_mount(sandbox, MOUNT_READ_ONLY, json_string_value(path), target);
	}
	if (tool)
		sandbox_mount(sandbox, MOUNT_READ_ONLY, tool, "/usr/bin/nvidia-smi");
	if (document_string(gpu, "uuid"))
		sandbox_setenv(sandbox, "CUDA_VISIBLE_DEVICES", document_text(gpu, "uuid"));
	sandbox_setenv(sandbox, "HIP_PLATFORM", "nvidia");
	sandbox_setenv(sandbox, "CUDAARCHS", gpu_effective_target(gpu) + strlen("sm_"));
	return true;
}

static void export_targets(Sandbox *sandbox, char **targets)
{
	g_autoptr(GString) for_cmake = g_string_new(NULL), for_torch = g_string_new(NULL);
	g_autofree char *list = g_strjoinv(";", targets);
	CudaTarget target;

	for (char **id = targets; *id && cuda_target_parse(*id, &target); id++) {
		const char *gap = id == targets ? "" : ";";
		g_string_append_printf(for_cmake, "%s%u%.1s-%s", gap, target.version, &target.suffix,
				       target.is_ptx ? "virtual" : "real");
		g_string_append_printf(for_torch, "%s%u.%u%.1s%s", gap, target.version / 10,
				       target.version % 10, &target.suffix, target.is_ptx ? "+PTX" : "");
	}
	sandbox_setenv(sandbox, "CUDAARCHS", for_cmake->str);
	sandbox_setenv(sandbox, "TORCH_CUDA_ARCH_LIST", for_torch->str);
	/* HIP builds for one vendor at a time, and for AMD if the list has both. */
	if (g_environ_getenv(sandbox->environment, "GPU_TARGETS"))
		return;
	sandbox_setenv(sandbox, "GPU_TARGETS", list);
	sandbox_setenv(sandbox, "PKGFERRY_GPU_TARGETS", list);
	sandbox_setenv(sandbox, "CMAKE_HIP_ARCHITECTURES", for_cmake->str);
	sandbox_setenv(sandbox, "HIP_PLATFORM", "nvidia");
}

const GpuVendor gpu_nvidia = {
	.list = list_gpus,
	.selectors = STRINGS("CUDA_VISIBLE_DEVICES"),
	.unknown_target =
		"nvidia-smi does not name this host's GPU; it must be in PATH, and of driver 510 or later",
	.absent_node = "'nvidia-modprobe -u -c 0' makes the nodes",
	.own_node = card_node,
	.shared_nodes = STRINGS("nvidiactl", "nvidia-uvm"),
	.equip = equip,
	.export_targets = export_targets,
};
