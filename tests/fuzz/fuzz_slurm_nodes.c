#include <stdint.h>

#include "agent/launch/slurm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_autoptr(json_t) nodes = slurm_parse_nodes(text);

	g_assert_false(slurm_nodes_offer(nodes, "features", ""));
	return 0;
}
