#include "gpu/vendor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The text is both what /proc and what nvidia-smi says. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_autoptr(json_t) gpu = nvidia_describe("0000:00:06.0", text, text);
	const char *target = gpu_effective_target(gpu);

	g_assert_true(!target || target_vendor(target) == VENDOR_NVIDIA);
	return 0;
}
