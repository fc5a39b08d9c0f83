#include <stdint.h>

/* NOLINTNEXTLINE(bugprone-suspicious-include): its public functions would run squeue */
#include "../../src/agent/launch/slurm_queue.c"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever the user's other jobs are called, ours is found below them. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *id = "20260101-000000-abcdef";
	g_autofree char *others = g_strndup(size ? (const char *)data : "", size);
	g_autofree char *queue = g_strdup_printf("%s\n4711 rccl.%s\n", others, id);
	g_autofree char *number = find_number(queue, id);

	g_assert_nonnull(number);
	g_assert_true(strstr(others, id) || g_str_equal(number, "4711"));
	return 0;
}
