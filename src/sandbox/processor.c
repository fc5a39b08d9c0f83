/* What /proc and /sys say of the processor, in a sandbox that emulates. The kernel would describe the
 * host's, and a build would choose code for that. Only the number of processors stays the host's. */
#include "sandbox/setup.h"

#include <sys/mount.h>
#include <unistd.h>

#include "base/child.h"
#include "base/files.h"
#include "sandbox/sandbox.h"

#define HOST_TOPOLOGY SANDBOX_RUN "/processors"
#define CPUINFO SANDBOX_RUN "/cpuinfo"
#define ARCH SANDBOX_RUN "/arch"

/* As each kernel words it, with the features that every board has. {number} is the processor's. */
static const struct {
	const char *machine;
	const char *text;
} descriptions[] = {
	{ "riscv64", "hart\t\t: {number}\nisa\t\t: rv64imafdc_zicsr_zifencei\nmmu\t\t: sv39\n" },
	{ "riscv32", "hart\t\t: {number}\nisa\t\t: rv32imafdc_zicsr_zifencei\nmmu\t\t: sv32\n" },
	{ "aarch64", "BogoMIPS\t: 100.00\nFeatures\t: fp asimd\nCPU implementer\t: 0x00\n"
		     "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0x051\nCPU revision\t: 0\n" },
	{ "loongarch64", "CPU Family\t: Loongson-64bit\nISA\t\t: loongarch32 loongarch64\n"
			 "Features\t: cpucfg lam ual fpu\n" },
	{ "x86_64", "flags\t\t: fpu tsc cx8 cmov mmx fxsr sse sse2 syscall lm\n" },
};

static char *describe(const Machine *machine)
{
	GString *text = g_string_new(NULL);
	long count = sysconf(_SC_NPROCESSORS_ONLN);

	for (long i = 0; i < count; i++) {
		g_autofree char *number = g_strdup_printf("%ld", i);
		g_autoptr(GString) one = g_string_new("processor\t: {number}\n");
		for (size_t j = 0; j < G_N_ELEMENTS(descriptions); j++)
			if (g_str_equal(descriptions[j].machine, machine->name))
				g_string_append(one, descriptions[j].text);
		g_string_replace(one, "{number}", number, 0);
		/* Without the last line cmake counts one core. */
		g_string_append_printf(text, "%scpu cores\t: %ld\n\n", one->str, count);
	}
	return g_string_free(text, FALSE);
}

static bool link_to_host(const char *name, GError **error)
{
	g_autofree char *target = g_build_filename(HOST_TOPOLOGY, name, NULL);
	g_autofree char *path = g_build_filename(CPU_TOPOLOGY, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);

	return !file_exists(target) ||
	       (folder_make(parent, error) &&
		(symlink(target, path) == 0 || error_set_errno(error, ERROR_HOST, "cannot make %s", path)));
}

/* Leaves out the host's model, caches, frequencies and flaws. */
static bool keep_only_topology(GError **error)
{
	g_auto(GStrv) names = folder_list(CPU_TOPOLOGY);

	if (!*names)
		return true;
	if (!folder_make(HOST_TOPOLOGY, error))
		return false;
	if (mount(CPU_TOPOLOGY, HOST_TOPOLOGY, NULL, MS_BIND | MS_REC, NULL) < 0 ||
	    mount("tmpfs", CPU_TOPOLOGY, "tmpfs", MS_NOSUID, "mode=755") < 0)
		return error_set_errno(error, ERROR_HOST, "cannot mount " CPU_TOPOLOGY " in the sandbox");
	for (char **name = names; *name; name++) {
		g_autofree char *topology = g_build_filename(*name, "topology", NULL);
		bool counts = g_strv_contains(
			STRINGS("kernel_max", "offline", "online", "possible", "present"), *name);
		if (!link_to_host(counts ? *name : topology, error))
			return false;
	}
	return true;
}

bool processor_describe(const Machine *machine, GError **error)
{
	g_autofree char *cpuinfo = describe(machine);
	g_autofree char *arch = g_strconcat(machine->name, "\n", NULL);

	return folder_make(SANDBOX_RUN, error) && file_write(CPUINFO, cpuinfo, -1, 0444, error) &&
	       file_write(ARCH, arch, -1, 0444, error) && keep_only_topology(error);
}

static bool cover(const char *path, const char *source, GError **error)
{
	return !file_exists(path) || mount(source, path, NULL, MS_BIND, NULL) == 0 ||
	       error_set_errno(error, ERROR_HOST, "cannot mount %s in the sandbox", path);
}

bool processor_cover_proc(GError **error)
{
	return cover("/proc/cpuinfo", CPUINFO, error) && cover("/proc/sys/kernel/arch", ARCH, error);
}
