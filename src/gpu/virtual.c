/* pkgferry's side of the virtual GPU. The files in virtual/ are compiled and run inside a root. */
#include "gpu/virtual.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/embed.h"
#include "base/files.h"
#include "gpu/virtual/kfd.h"
#include "gpu/virtual/trial.h"
#include "inspect/processor.h"

/* For a runtime that was built for no target, and for SPIR-V. Every ROCm since 5.0 knows it. */
#define DEFAULT_PROCESSOR "gfx1030"
#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology/"

enum {
	/* Bits of a node's `capability`. */
	HAS_DOORBELLS_OF_TYPE_2 = 2 << 12,
	HAS_SRAM_ECC = 1 << 26,
};

typedef struct {
	const char *path;
	const CodeImage *code;
} Image;

EMBED_FILE(virtual_compile, "src/gpu/virtual/compile.sh");
EMBED_FILE(virtual_device, "src/gpu/virtual/device.c");
EMBED_FILE(virtual_kfd, "src/gpu/virtual/kfd.h");
EMBED_FILE(virtual_loader, "src/gpu/virtual/loader.c");
EMBED_FILE(virtual_trial, "src/gpu/virtual/trial.h");

/* What to try */

static unsigned find_parts(const Scan *scan)
{
	unsigned parts = 0;

	for (guint i = 0; i < scan->collections->len; i++) {
		const Collection *package = scan->collections->pdata[i];
		g_autofree const char **names =
			(const char **)g_hash_table_get_keys_as_array(package->libraries, NULL);
		for (const char **name = names; *name; name++)
			parts |= g_str_has_prefix(*name, "libhsakmt.so.")	   ? OWNS_THUNK
				 : g_str_has_prefix(*name, "libhsa-runtime64.so.") ? OWNS_HSA
				 : g_str_has_prefix(*name, "libamdhip64.so.")	   ? OWNS_HIP
										   : 0;
		if (g_ptr_array_find_with_equal_func(package->provides, "rocminfo", g_str_equal, NULL))
			parts |= OWNS_ROCMINFO;
	}
	return parts;
}

static GArray *list_images(const Scan *scan)
{
	GArray *images = g_array_new(FALSE, FALSE, sizeof(Image));

	for (guint i = 0; i < scan->collections->len; i++) {
		const Collection *package = scan->collections->pdata[i];
		/* It is not installed. */
		bool is_debug =
			package->provides->len && g_str_has_suffix(package->provides->pdata[0], "-debug");
		for (guint j = 0; !is_debug && j < package->files->len; j++) {
			const GpuFile *file = package->files->pdata[j];
			for (guint k = 0; k < file->images->len; k++)
				g_array_append_val(
					images,
					((Image){ file->path, &g_array_index(file->images, CodeImage, k) }));
		}
	}
	return images;
}

static const char *real_processor(const char *name)
{
	for (unsigned number = 0; number <= UINT8_MAX; number++) {
		const Processor *processor = processor_from_number(number);
		if (processor && g_strcmp0(processor->generic, name) == 0)
			return processor->name;
	}
	return g_str_equal(name, TARGET_SPIRV) ? DEFAULT_PROCESSOR : name;
}

/* One of the GPUs that a target stands for: `setting` has a bit for each feature that it leaves open. */
static bool choose_gpu(const char *target, unsigned setting, Target *gpu)
{
	Target wanted;

	if (!target_parse(target, &wanted, NULL))
		return false;
	*gpu = wanted;
	g_strlcpy(gpu->processor, real_processor(wanted.processor), sizeof(gpu->processor));
	const Processor *processor = processor_find(gpu->processor);
	for (Feature feature = 0; processor && feature < FEATURE_COUNT; feature++)
		if (gpu->features[feature] == FEATURE_ANY && processor_has(processor, feature))
			gpu->features[feature] = setting & 1U << feature ? FEATURE_ON : FEATURE_OFF;
	return g_regex_match_simple("^gfx[0-9]+[0-9a-f]{2}$", gpu->processor, 0, 0);
}

static bool serves(const char *code, const char *gpu)
{
	return target_judge(gpu, STRINGS(code)) < VERDICT_PARTIAL;
}

static void run_free(void *data)
{
	VirtualRun *run = data;

	g_free(run->target);
	g_array_unref(run->images);
	g_free(run);
}

typedef struct {
	GPtrArray *runs;
	GArray *images;
	GHashTable *tried; /* the IDs of code that some run has */
	const char *const *exceptions;
	unsigned parts;
} Planner;

/* Takes in the code that the GPU runs, and what must serve a requested target and does not, so that the
 * runtime can say so. Returns whether any of it is of an ID that no run has had. */
static bool fill_run(Planner *planner, VirtualRun *run)
{
	g_autofree char *gpu = target_format(&run->gpu);
	bool has_news = false;

	for (guint i = 0; i < planner->images->len; i++) {
		const Image *image = &g_array_index(planner->images, Image, i);
		bool fits = false;
		if (exceptions_excuse(planner->exceptions, image->path, run->target))
			continue;
		for (char **id = image->code->targets; *id; id++) {
			if (!serves(*id, gpu))
				continue;
			fits = true;
			has_news |= g_hash_table_add(planner->tried, *id);
		}
		if (fits || (run->is_requested && !image->code->is_loose))
			g_array_append_val(run->images, *image);
	}
	return has_news;
}

/* Only code for another setting of xnack or sramecc is worth a second run. */
static void plan_target(Planner *planner, const char *target, bool is_requested)
{
	for (unsigned setting = 0; setting < 1U << FEATURE_COUNT; setting++) {
		VirtualRun run = { .is_requested = is_requested };
		if (!choose_gpu(target, setting, &run.gpu))
			return;
		run.target = g_strdup(target);
		run.images = g_array_new(FALSE, FALSE, sizeof(Image));
		run.parts = exceptions_excuse(planner->exceptions, "", target) ? 0 : planner->parts;
		bool is_needed = is_requested && setting == 0;
		g_ptr_array_add(planner->runs, g_memdup2(&run, sizeof(run)));
		if (!fill_run(planner, &run) && !(is_needed && (run.parts || run.images->len)))
			g_ptr_array_remove_index(planner->runs, planner->runs->len - 1);
	}
}

GPtrArray *virtual_plan(const Scan *scan, const char *const *requested, const char *const *exceptions)
{
	g_autoptr(GArray) images = list_images(scan);
	g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
	Planner planner = { g_ptr_array_new_with_free_func(run_free), images, tried, exceptions,
			    find_parts(scan) };

	for (; *requested; requested++)
		plan_target(&planner, *requested, true);
	for (guint i = 0; i < images->len; i++)
		for (char **id = g_array_index(images, Image, i).code->targets; *id; id++)
			target_set_add(present, *id);
	for (guint i = 0; i < present->len; i++)
		if (!g_hash_table_contains(tried, present->pdata[i]))
			plan_target(&planner, present->pdata[i], false);
	if (planner.runs->len == 0 && planner.parts)
		plan_target(&planner, DEFAULT_PROCESSOR, true);
	return planner.runs;
}

bool virtual_plan_has_code(const GPtrArray *runs)
{
	for (guint i = 0; i < runs->len; i++)
		if (((VirtualRun *)runs->pdata[i])->images->len)
			return true;
	return false;
}

/* One run */

bool virtual_write_sources(const char *folder, GError **error)
{
	const char *const sources[][2] = {
		{ "compile.sh", virtual_compile }, { "device.c", virtual_device }, { "kfd.h", virtual_kfd },
		{ "loader.c", virtual_loader },	   { "trial.h", virtual_trial },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
		g_autofree char *path = g_build_filename(folder, sources[i][0], NULL);
		if (!file_write(path, sources[i][1], -1, 0644, error))
			return false;
	}
	return true;
}

/* A small card. gfx90a is version 9.0.10. */
static char *describe_gpu(const Target *gpu)
{
	const char *last = gpu->processor + strlen(gpu->processor) - 1;
	g_autofree char *digits = g_strndup(gpu->processor + 3, last - 1 - (gpu->processor + 3));
	unsigned major = g_ascii_strtoull(digits, NULL, 10);
	unsigned version = major * 10000 + g_ascii_xdigit_value(last[-1]) * 100 + g_ascii_xdigit_value(*last);

	return g_strdup_printf(
		"simd_count 32\nmem_banks_count 1\ncaches_count 2\nio_links_count 1\nsimd_id_base 4096\n"
		"max_waves_per_simd 8\nlds_size_in_kb 64\nwave_front_size %d\narray_count 2\n"
		"simd_arrays_per_engine 1\ncu_per_simd_array 4\nsimd_per_cu 4\nmax_slots_scratch_cu 32\n"
		"gfx_target_version %u\nvendor_id 4098\ndevice_id 65535\nlocation_id 256\n"
		"drm_render_minor 128\nnum_cp_queues 24\nmax_engine_clk_fcompute 1000\nfw_version 1000\n"
		"capability %d\nnum_xcc 1\n",
		major < 10 ? 64 : 32, version,
		HAS_DOORBELLS_OF_TYPE_2 | (gpu->features[FEATURE_SRAMECC] == FEATURE_ON ? HAS_SRAM_ECC : 0));
}

static void add_topology(Sandbox *sandbox, const Target *gpu)
{
	g_autofree char *properties = describe_gpu(gpu);
	g_autofree char *id = g_strdup_printf("%d\n", VIRTUAL_GPU_ID);
	const char *const files[][2] = {
		{ "/sys/module/amdgpu/initstate", "live\n" },
		{ TOPOLOGY "generation_id", "1\n" },
		{ TOPOLOGY "system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n" },
		{ TOPOLOGY "nodes/0/gpu_id", "0\n" },
		{ TOPOLOGY "nodes/0/properties",
		  "cpu_cores_count 1\nmem_banks_count 1\ncaches_count 1\nio_links_count 1\n" },
		/* ROCr needs one, and would otherwise depend on what /sys says of the host's. */
		{ TOPOLOGY "nodes/0/caches/0/properties", "level 1\nsize 32\ncache_line_size 64\ntype 5\n" },
		{ TOPOLOGY "nodes/0/mem_banks/0/properties", "heap_type 0\nsize_in_bytes 17179869184\n" },
		{ TOPOLOGY "nodes/0/io_links/0/properties",
		  "type 2\nnode_from 0\nnode_to 1\nweight 20\nflags 1\n" },
		{ TOPOLOGY "nodes/1/gpu_id", id },
		{ TOPOLOGY "nodes/1/properties", properties },
		{ TOPOLOGY "nodes/1/mem_banks/0/properties",
		  "heap_type 1\nsize_in_bytes 8589934592\nwidth 128\nmem_clk_max 1000\n" },
		{ TOPOLOGY "nodes/1/caches/0/properties",
		  "processor_id_low 4096\nlevel 1\nsize 16\ncache_line_size 64\ntype 9\n" },
		{ TOPOLOGY "nodes/1/caches/1/properties",
		  "processor_id_low 4096\nlevel 2\nsize 1024\ncache_line_size 64\ntype 9\n" },
		{ TOPOLOGY "nodes/1/io_links/0/properties",
		  "type 2\nnode_from 1\nnode_to 0\nweight 20\nflags 1\n" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		sandbox_add_file(sandbox, files[i][0], files[i][1]);
}

static bool write_trial(const VirtualRun *run, const char *path, int seconds, GError **error)
{
	size_t size = sizeof(Trial) + run->images->len * sizeof(TrialImage);
	g_autofree Trial *trial = g_malloc0(size);

	*trial = (Trial){ run->parts, seconds, run->images->len };
	g_strlcpy(trial->processor, run->gpu.processor, sizeof(trial->processor));
	for (guint i = 0; i < run->images->len; i++) {
		const Image *image = &g_array_index(run->images, Image, i);
		trial->images[i].offset = image->code->offset;
		trial->images[i].size = image->code->size;
		g_snprintf(trial->images[i].path, sizeof(trial->images[i].path), "/%s", image->path);
	}
	return file_write(path, (const char *)trial, (gssize)size, 0666, error) &&
	       (chmod(path, 0666) == 0 || error_set_errno(error, ERROR_HOST, "cannot open up %s", path));
}

bool virtual_enter(const VirtualRun *run, const char *folder, int seconds, Sandbox *sandbox, GError **error)
{
	g_autofree char *trial = g_build_filename(folder, "trial", NULL);

	if (!write_trial(run, trial, seconds, error))
		return false;
	sandbox_mount(sandbox, MOUNT_READ_ONLY, folder, VIRTUAL_FOLDER);
	sandbox_mount(sandbox, MOUNT_WRITABLE, trial, VIRTUAL_FOLDER "/trial");
	sandbox_mount(sandbox, MOUNT_DEVICE, "/dev/zero", "/dev/kfd");
	sandbox_mount(sandbox, MOUNT_DEVICE, "/dev/zero", "/dev/dri/renderD128");
	add_topology(sandbox, &run->gpu);
	sandbox_setenv(sandbox, "HSA_XNACK", run->gpu.features[FEATURE_XNACK] == FEATURE_ON ? "1" : "0");
	/* The device has no copy engine, and no tiling for images. */
	sandbox_setenv(sandbox, "HSA_ENABLE_SDMA", "0");
	sandbox_setenv(sandbox, "HSA_DISABLE_IMAGE", "1");
	/* Their errors, for the log. */
	sandbox_setenv(sandbox, "HSAKMT_DEBUG_LEVEL", "3");
	sandbox_setenv(sandbox, "AMD_LOG_LEVEL", "1");
	return true;
}

static VirtualEnd end_of(int status)
{
	switch (status) {
	case 0:
		return VIRTUAL_LOADED;
	case TRIAL_NO_RUNTIME:
		return VIRTUAL_NO_RUNTIME;
	case TRIAL_UNKNOWN_GPU:
		return VIRTUAL_UNKNOWN_GPU;
	case 128 + SIGALRM:
		return VIRTUAL_HUNG;
	default:
		return VIRTUAL_FAILED;
	}
}

VirtualOutcome virtual_outcome(const VirtualRun *run, const char *folder, int status)
{
	g_auto(Fd) fd = file_open_beneath(folder, "trial", NULL);
	Trial trial;

	if (fd < 0 || read(fd, &trial, sizeof(trial)) != sizeof(trial))
		memset(&trial, 0, sizeof(trial));
	VirtualOutcome outcome = { end_of(status), trial.objects, trial.kernels, trial.has_hip };
	g_autofree char *call =
		g_utf8_make_valid(trial.call, (gssize)strnlen(trial.call, sizeof(trial.call)));
	g_autofree char *fault =
		g_utf8_make_valid(trial.error, (gssize)strnlen(trial.error, sizeof(trial.error)));

	/* A library can end the program too, with any status. */
	if (status == 0 ? !g_str_equal(call, "exit") : !*fault && outcome.end != VIRTUAL_HUNG)
		outcome.end = VIRTUAL_FAILED;
	if (trial.image > 0 && trial.image <= run->images->len)
		outcome.path = g_array_index(run->images, Image, trial.image - 1).path;
	if (outcome.end == VIRTUAL_HUNG)
		g_snprintf(outcome.text, sizeof(outcome.text), "%s did not return in %u s", call,
			   trial.seconds);
	else if (outcome.end != VIRTUAL_FAILED)
		g_strlcpy(outcome.text, fault, sizeof(outcome.text));
	else if (*fault)
		g_snprintf(outcome.text, sizeof(outcome.text), "%s failed: %s", call, fault);
	else if (status > 128)
		g_snprintf(outcome.text, sizeof(outcome.text), "%s crashed: %s", *call ? call : "the loader",
			   g_strsignal(status - 128));
	else
		g_snprintf(outcome.text, sizeof(outcome.text), "%s exited with %d",
			   *call ? call : "the loader", status);
	return outcome;
}
