#include <stdint.h>
#include <string.h>

#include "root/stage0/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GBytes) list = g_bytes_new(data, size);
	g_autoptr(DebianIndex) index = debian_index_new();

	debian_index_add(index, list);
	debian_index_sole_provider(index, "awk");
	const DebianPackage *package = debian_index_find(index, "gawk", NULL);
	if (package) {
		g_autofree char *version = debian_version_for_pacman(package->version);
		g_assert_true(g_regex_match_simple("^[A-Za-z0-9._+]+-[0-9]+(\\.[0-9]+)?$", version, 0, 0));
		g_assert_null(strchr(package->summary, '\n'));
	}
	return 0;
}
