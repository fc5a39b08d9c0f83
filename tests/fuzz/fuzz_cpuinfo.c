#include <stdint.h>

#include "base/cpu.h"
#include "base/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input is both /proc/cpuinfo and the device tree's list of names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *cpuinfo = g_build_filename(g_get_user_cache_dir(), "cpuinfo", NULL);
	g_autofree char *tree = g_build_filename(g_get_user_cache_dir(), "device-tree", NULL);
	g_autofree char *names = g_build_filename(tree, "compatible", NULL);

	g_setenv("PKGFERRY_CPUINFO", cpuinfo, TRUE);
	g_assert_true(folder_make(tree, NULL) && file_write(cpuinfo, data, (gssize)size, 0600, NULL) &&
		      file_write(names, data, (gssize)size, 0600, NULL));
	g_auto(Cpu) cpu = cpu_describe();
	const char *const *traits = (const char *const *)cpu.traits;
	g_assert_cmpuint(cpu.address_bits, >, 0);
	g_assert_true(!g_strv_contains(traits, "sg2042") || g_strv_contains(traits, "thead"));
	return 0;
}
