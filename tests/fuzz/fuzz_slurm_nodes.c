#include <stdint.h>

#include "agent/launch/slurm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_autoptr(json_t) nodes = slurm_parse_nodes(text, size % 2 ? "ports,gpu" : NULL);
	g_autoptr(json_t) launcher = json_pack("{so}", "Sbatch", document_new_string(text));
	G_GNUC_UNUSED g_autofree char *partition = slurm_own_option(launcher, "partition", 'p');

	g_assert_false(slurm_nodes_offer(nodes, "features", ""));
	return 0;
}
