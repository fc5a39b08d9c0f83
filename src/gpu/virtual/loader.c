/* usage: loader TRIAL
 * Starts the root's runtime, and hands it GPU code. It declares the little that it calls, so that it can be
 * compiled where the runtime's headers are not. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trial.h"

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_MAGIC "CCOB"
/* HIP loads these by itself, when it first needs them. */
#define HIPS_OWN_KERNELS "__amd_rocclr_"

/* From hsa.h and hsa_ext_amd.h. */
enum {
	HSA_INCOMPATIBLE_ARGUMENTS = 0x100d,
	HSA_AGENT_NAME = 0,
	HSA_AGENT_DEVICE = 17,
	HSA_DEVICE_GPU = 1,
	HSA_PROFILE_BASE = 0,
	HSA_ROUNDING_DEFAULT = 0,
	HSA_SYMBOL_TYPE = 0,
	HSA_SYMBOL_NAME_LENGTH = 1,
	HSA_SYMBOL_NAME = 2,
	HSA_SYMBOL_KERNEL = 1,
	HSA_QUEUE_MULTI = 0,
	HSA_LOADER_EXTENSION = 0x201,
};

typedef struct {
	uint64_t value;
} Handle;

/* hsa_ven_amd_loader_1_03_pfn_t */
typedef struct {
	void *earlier[6];
	int (*iterate_executables)(int (*visit)(Handle, void *), void *data);
} LoaderTable;

typedef struct {
	Handle items[64];
	size_t count;
} Handles;

static Trial *trial;
static void *hsa, *hip;
static Handle gpu;

__attribute__((format(printf, 2, 3), noreturn)) static void stop(int status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(trial->error, sizeof(trial->error), format, arguments);
	va_end(arguments);
	/* A runtime that has failed may well crash on its way out. */
	_exit(status);
}

static void begin(const char *call)
{
	snprintf(trial->call, sizeof(trial->call), "%s", call);
	alarm(trial->seconds);
}

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	begin(name);
	if (!function)
		stop(1, "the runtime lacks it");
	return function;
}

/* The function has the types of its arguments, so these must be exact. */
#define TYPES_0() void
#define TYPES_1(a) typeof((void)0, (a))
#define TYPES_2(a, ...) TYPES_1(a), TYPES_1(__VA_ARGS__)
#define TYPES_3(a, ...) TYPES_1(a), TYPES_2(__VA_ARGS__)
#define TYPES_4(a, ...) TYPES_1(a), TYPES_3(__VA_ARGS__)
#define TYPES_5(a, ...) TYPES_1(a), TYPES_4(__VA_ARGS__)
#define NTH(_0, _1, _2, _3, _4, _5, name, ...) name
#define TYPES(...) NTH(_, ##__VA_ARGS__, TYPES_5, TYPES_4, TYPES_3, TYPES_2, TYPES_1, TYPES_0)(__VA_ARGS__)
#define CALL(library, name, ...) ((int (*)(TYPES(__VA_ARGS__)))find(library, #name))(__VA_ARGS__)
#define HSA(...) check_hsa(CALL(hsa, __VA_ARGS__))
#define HIP(...) check_hip(CALL(hip, __VA_ARGS__), "")

static const char *hsa_error(int status)
{
	int (*describe)(int, const char **) = dlsym(hsa, "hsa_status_string");
	const char *text = "an unknown error";

	describe(status, &text);
	return text;
}

static void check_hsa(int status)
{
	if (status)
		stop(1, "%s", hsa_error(status));
}

static const char *hip_error(int status)
{
	return ((const char *(*)(int))dlsym(hip, "hipGetErrorName"))(status);
}

static void check_hip(int status, const char *kernel)
{
	if (status)
		stop(1, "%s%s%s", hip_error(status), *kernel ? " for " : "", kernel);
}

/* NULL if the root does not have it. One that is there must load. */
static void *open_library(const char *stem)
{
	char name[128];

	begin("dlopen");
	for (int tried = 0; tried < 20; tried++) {
		int length = snprintf(name, sizeof(name), "%s%s.so.%d", tried < 10 ? "" : "/opt/rocm/lib/",
				      stem, 9 - tried % 10);
		void *library = dlopen(name, RTLD_NOW);
		if (library)
			return library;
		const char *fault = dlerror();
		if (strncmp(fault, name, length) != 0 || !strstr(fault, "No such file"))
			stop(1, "%s", fault);
	}
	return NULL;
}

static void start_thunk(void)
{
	void *thunk = open_library("libhsakmt");
	uint32_t system[64] = { 0 }; /* begins with the number of nodes */

	if (!thunk)
		stop(TRIAL_NO_RUNTIME, "libhsakmt is not on the root's library path");
	int status = CALL(thunk, hsaKmtOpenKFD) ?: CALL(thunk, hsaKmtAcquireSystemProperties, system);
	if (status || system[0] != 2)
		stop(1, "status %d, and %u of 2 nodes", status, system[0]);
}

static int add_handle(Handle handle, void *data)
{
	Handles *list = data;

	if (handle.value && list->count < sizeof(list->items) / sizeof(*list->items))
		list->items[list->count++] = handle;
	return 0;
}

static void start_hsa(void)
{
	Handles agents = { 0 };
	char name[64] = "";

	HSA(hsa_init);
	HSA(hsa_iterate_agents, add_handle, &agents);
	for (size_t i = 0; i < agents.count; i++) {
		int kind;
		HSA(hsa_agent_get_info, agents.items[i], HSA_AGENT_DEVICE, &kind);
		if (kind == HSA_DEVICE_GPU)
			gpu = agents.items[i];
	}
	if (gpu.value)
		HSA(hsa_agent_get_info, gpu, HSA_AGENT_NAME, name);
	if (strcmp(name, trial->processor) != 0)
		stop(TRIAL_UNKNOWN_GPU, "the HSA runtime does not know this GPU");
}

static void make_queue(void)
{
	int (*create)(Handle, uint32_t, int, void *, void *, uint32_t, uint32_t, void **) =
		find(hsa, "hsa_queue_create");
	void *queue;

	check_hsa(create(gpu, 64, HSA_QUEUE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
	HSA(hsa_queue_destroy, queue);
}

static void start_hip(void)
{
	int count = 0, status = CALL(hip, hipGetDeviceCount, &count);

	if (count == 0)
		stop(TRIAL_UNKNOWN_GPU, "HIP does not know this GPU (%s)", hip_error(status));
	HIP(hipInit, 0U);
	trial->has_hip = true;
}

/* For this HIP compiles kernels of its own, and launches one. */
static void fill_memory(void)
{
	const size_t size = 1 << 20;
	void *memory;

	HIP(hipMalloc, &memory, size);
	HIP(hipMemset, memory, 1, size);
	HIP(hipDeviceSynchronize);
	HIP(hipFree, memory);
}

static void run_rocminfo(void)
{
	char line[256];
	bool is_listed = false;

	begin("rocminfo");
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command */
	FILE *output = popen("PATH=/opt/rocm/bin:$PATH exec rocminfo", "r");
	while (output && fgets(line, sizeof(line), output)) {
		is_listed |= strstr(line, trial->processor) != NULL;
		/* Its errors are red. */
		if (strstr(line, "Name:") || strstr(line, "\033[31m"))
			fputs(line, stderr);
	}
	if (!output || pclose(output) != 0 || !is_listed)
		stop(1, is_listed ? "it lists the GPU, and then fails" : "it does not list the GPU");
}

/* Looks a kernel up by its name, as a program would: in HIP's `module`, or if that is NULL, through HSA. */
static int look_up_kernel(Handle executable, Handle symbol, void *module)
{
	uint32_t kind, length;
	void *function;

	HSA(hsa_executable_symbol_get_info, symbol, HSA_SYMBOL_TYPE, &kind);
	if (kind != HSA_SYMBOL_KERNEL)
		return 0;
	HSA(hsa_executable_symbol_get_info, symbol, HSA_SYMBOL_NAME_LENGTH, &length);
	char *name = calloc(length + 1, 1);
	if (!name)
		abort();
	HSA(hsa_executable_symbol_get_info, symbol, HSA_SYMBOL_NAME, name);
	if (!module) {
		HSA(hsa_executable_get_symbol_by_name, executable, name, &gpu, &symbol);
		trial->kernels++;
	} else if (strncmp(name, HIPS_OWN_KERNELS, strlen(HIPS_OWN_KERNELS)) != 0) {
		if (length > 3 && strcmp(name + length - 3, ".kd") == 0)
			name[length - 3] = '\0';
		check_hip(CALL(hip, hipModuleGetFunction, &function, module, name), name);
		trial->kernels++;
	}
	free(name);
	return 0;
}

static int load_object(const char *code, size_t size)
{
	Handle reader, executable;

	HSA(hsa_code_object_reader_create_from_memory, code, size, &reader);
	HSA(hsa_executable_create_alt, HSA_PROFILE_BASE, HSA_ROUNDING_DEFAULT, NULL, &executable);
	int status = CALL(hsa, hsa_executable_load_agent_code_object, executable, gpu, reader, NULL, NULL)
			     ?: CALL(hsa, hsa_executable_freeze, executable, NULL);
	if (status)
		return status;
	HSA(hsa_executable_iterate_symbols, executable, look_up_kernel, NULL);
	HSA(hsa_executable_destroy, executable);
	HSA(hsa_code_object_reader_destroy, reader);
	return 0;
}

/* HSA knows no bundles, so it is offered each entry until one fits. pkgferry has checked their bounds. */
static int load_through_hsa(const char *image, size_t size)
{
	uint64_t count, entry[3]; /* its offset, its size, and the length of the label that follows */
	const char *next = image + strlen(BUNDLE_MAGIC) + sizeof(count);
	int status = HSA_INCOMPATIBLE_ARGUMENTS;

	if (strncmp(image, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC)) != 0)
		return load_object(image, size);
	memcpy(&count, next - sizeof(count), sizeof(count));
	for (; status && count > 0; count--, next += sizeof(entry) + entry[2]) {
		memcpy(entry, next, sizeof(entry));
		const char *label = next + sizeof(entry);
		if (!entry[1] || !(memmem(label, entry[2], trial->processor, strlen(trial->processor)) ||
				   memmem(label, entry[2], "-generic", strlen("-generic"))))
			continue;
		int outcome = load_object(image + entry[0], entry[1]);
		if (outcome != HSA_INCOMPATIBLE_ARGUMENTS)
			status = outcome;
	}
	return status;
}

static Handles list_executables(void)
{
	LoaderTable table = { 0 };
	Handles list = { 0 };

	HSA(hsa_system_get_major_extension_table, HSA_LOADER_EXTENSION, 1, sizeof(table), &table);
	if (table.iterate_executables)
		table.iterate_executables(add_handle, &list);
	return list;
}

static bool is_compressed(const char *image)
{
	return strncmp(image, COMPRESSED_MAGIC, strlen(COMPRESSED_MAGIC)) == 0;
}

/* HIP gets the whole bundle, as it does from a program, and picks the code itself. */
static void load_through_hip(const char *image, size_t size)
{
	Handles before = list_executables();
	void *module;
	int status = CALL(hip, hipModuleLoadData, &module, image);

	if (status) {
		/* HIP has few names for what went wrong below it. */
		int cause = is_compressed(image) ? 0 : load_through_hsa(image, size);
		begin("hipModuleLoadData");
		stop(1, "%s%s%s", hip_error(status), cause ? ", from " : "", cause ? hsa_error(cause) : "");
	}
	Handles after = list_executables();
	for (const Handle *item = after.items; item < after.items + after.count; item++)
		if (!memmem(before.items, before.count * sizeof(*item), item, sizeof(*item)))
			HSA(hsa_executable_iterate_symbols, *item, look_up_kernel, module);
	HIP(hipModuleUnload, module);
}

static void load(const TrialImage *image)
{
	begin("mmap");
	int fd = open(image->path, O_RDONLY | O_CLOEXEC);
	off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (file == MAP_FAILED || image->offset + image->size > (uint64_t)size)
		stop(1, "the installed file cannot be read");
	const char *code = file + image->offset;
	if (hip)
		load_through_hip(code, image->size);
	else if (is_compressed(code))
		stop(TRIAL_NO_RUNTIME, "only HIP loads compressed code, and it cannot be installed");
	else
		check_hsa(load_through_hsa(code, image->size));
	trial->objects++;
	munmap(file, size);
	close(fd);
}

int main(int count, char **arguments)
{
	int fd = count == 2 ? open(arguments[1], O_RDWR | O_CLOEXEC) : -1;

	trial = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (trial == MAP_FAILED) {
		perror("the loader's file");
		return 1;
	}
	if (trial->parts == OWNS_THUNK && trial->image_count == 0) {
		start_thunk();
		begin("exit");
		return 0;
	}
	hsa = open_library("libhsa-runtime64");
	if (!hsa)
		stop(TRIAL_NO_RUNTIME, "the root has no HSA runtime");
	start_hsa();
	if (trial->parts & OWNS_HSA)
		make_queue();
	if (trial->parts & OWNS_ROCMINFO)
		run_rocminfo();
	hip = open_library("libamdhip64");
	if (hip)
		start_hip();
	if (trial->parts & OWNS_HIP && !hip)
		stop(TRIAL_NO_RUNTIME, "libamdhip64 is not on the root's library path");
	if (trial->parts & OWNS_HIP)
		fill_memory();
	for (trial->image = 1; trial->image <= trial->image_count; trial->image++)
		load(&trial->images[trial->image - 1]);
	trial->image = 0;
	HSA(hsa_shut_down);
	begin("exit");
	return 0;
}
