#include "base/cpu.h"

#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

enum {
	THEAD_VENDOR = 0x5b7,
	SG2042_HARTS = 64,
};

/* The first processor's value, or "". */
static char *find_value(const char *cpuinfo, const char *key)
{
	g_autofree char *pattern = g_strdup_printf("^%s[ \\t]*:[ \\t]*(\\S+)", key);
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, cpuinfo, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup("");
}

static unsigned count_harts(const char *cpuinfo)
{
	unsigned count = 0;

	for (const char *at = cpuinfo; (at = strstr(at, "\nhart\t")); at++)
		count++;
	return count;
}

/* The names of the board and its chip, each between spaces. NULL without a device tree. */
static char *read_board(const char *cpuinfo_path)
{
	g_autofree char *folder = g_path_get_dirname(cpuinfo_path);
	g_autofree char *path = g_build_filename(folder, "device-tree", "compatible", NULL);
	g_autofree char *names = NULL;
	gsize size;

	if (!g_file_get_contents(path, &names, &size, NULL))
		return NULL;
	for (gsize i = 0; i < size; i++)
		if (!names[i])
			names[i] = ' ';
	return g_strconcat(" ", names, " ", NULL);
}

/* Where the kernel names no MMU mode. The first stack lies at the top of the address space, of which x86_64
 * and others give a process the lower half. */
static unsigned measure_address_bits(void)
{
	unsigned bits = g_bit_storage(getauxval(AT_RANDOM));

	return bits == 47 ? 48 : bits;
}

Cpu cpu_describe(void)
{
	const char *given = g_getenv("PKGFERRY_CPUINFO");
	const char *path = given && *given ? given : "/proc/cpuinfo";
	g_autoptr(GStrvBuilder) traits = g_strv_builder_new();
	g_autofree char *cpuinfo = NULL;

	if (!g_file_get_contents(path, &cpuinfo, NULL, NULL))
		cpuinfo = g_strdup("");
	g_autofree char *mmu = find_value(cpuinfo, "mmu");
	g_autofree char *vendor = find_value(cpuinfo, "mvendorid");
	g_autofree char *core = find_value(cpuinfo, "uarch");
	g_autofree char *board = read_board(path);
	unsigned bits = g_str_has_prefix(mmu, "sv") ? (unsigned)g_ascii_strtoull(mmu + 2, NULL, 10) : 0;
	bool is_thead =
		g_ascii_strtoull(vendor, NULL, 16) == THEAD_VENDOR || g_str_has_prefix(core, "thead,");
	/* Sophgo's own kernels call it mango. Under ACPI it is known by its size; the SG2044 has Sv48. */
	bool is_sg2042 = board ? strstr(board, " sophgo,sg2042 ") || strstr(board, " sophgo,mango ")
			       : is_thead && bits == 39 && count_harts(cpuinfo) >= SG2042_HARTS;

	if (bits)
		g_strv_builder_add(traits, mmu);
	if (is_thead || is_sg2042)
		g_strv_builder_add(traits, "thead");
	if (is_sg2042)
		g_strv_builder_add(traits, "sg2042");
	if (board && strstr(board, " riscv-virtio "))
		g_strv_builder_add(traits, "qemu-system");
	return (Cpu){ bits ?: measure_address_bits(), g_strv_builder_end(traits) };
}

void cpu_clear(Cpu *cpu)
{
	g_strfreev(cpu->traits);
}
