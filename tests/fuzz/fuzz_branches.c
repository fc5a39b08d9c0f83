#include "diagnose/branches.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);
	g_autoptr(json_t) chains = json_array();

	branches_find_definitions(text, "fence", "riscv64", chains);
	branches_find_fallback(text, 4, NULL, chains);
	return 0;
}
