// Registers a kernel with the runtime and asks for the GPUs. Having none is no failure.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void number(int *cells)
{
	cells[threadIdx.x] = threadIdx.x;
}

int main()
{
	int count = 0;
	hipError_t status = hipGetDeviceCount(&count);

	std::printf("hipGetDeviceCount() returned %s and %d\n", hipGetErrorName(status), count);
	return status != hipSuccess && status != hipErrorNoDevice;
}
