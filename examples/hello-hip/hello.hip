// A new architecture has a compiler before it has a HIP runtime, so this declares the little that it needs.
// The program that links the library brings the runtime.
#include "hello-hip.h"

struct dim3 {
	unsigned x, y, z;
};

extern "C" int hipLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **arguments,
			       unsigned long shared_bytes, void *stream);

static __attribute__((global)) void triple(int *values)
{
	values[__builtin_amdgcn_workgroup_id_x()] *= 3;
}

int hello_hip_triple(int *values, unsigned count)
{
	void *arguments[] = { &values };

	return hipLaunchKernel((const void *)triple, { count, 1, 1 }, { 1, 1, 1 }, arguments, 0, nullptr);
}
