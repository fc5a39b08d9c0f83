// Runs one kernel on each visible GPU and checks every result. Exits with 77 if there is no GPU, unless
// pkgferry has handed over one.
#if __has_include(<hip/hip_runtime.h>) || !defined(__NVCC__)
#include <hip/hip_runtime.h>
#else
// A root with CUDA alone.
#define hipDeviceProp_t cudaDeviceProp
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipError_t cudaError_t
#define hipErrorNoDevice cudaErrorNoDevice
#define hipFree cudaFree
#define hipGetDeviceCount cudaGetDeviceCount
#define hipGetDeviceProperties cudaGetDeviceProperties
#define hipGetErrorName cudaGetErrorName
#define hipGetLastError cudaGetLastError
#define hipMalloc cudaMalloc
#define hipMemcpy cudaMemcpy
#define hipMemcpyDeviceToHost cudaMemcpyDeviceToHost
#define hipMemcpyHostToDevice cudaMemcpyHostToDevice
#define hipSetDevice cudaSetDevice
#define hipSuccess cudaSuccess
#endif

#include <cstdio>
#include <cstdlib>

constexpr unsigned blocks = 16, threads = 64, count = blocks * threads;

__global__ void square(unsigned *values)
{
	unsigned i = blockIdx.x * blockDim.x + threadIdx.x;

	values[i] *= values[i];
}

static void check(hipError_t status, const char *step)
{
	if (status == hipSuccess)
		return;
	std::printf("%s failed: %s (%d)\n", step, hipGetErrorName(status), status);
	std::exit(1);
}

static bool try_device(int device)
{
	unsigned values[count], *on_device;
	hipDeviceProp_t properties;

	for (unsigned i = 0; i < count; i++)
		values[i] = i;
	check(hipSetDevice(device), "hipSetDevice");
	check(hipGetDeviceProperties(&properties, device), "hipGetDeviceProperties");
	check(hipMalloc(&on_device, sizeof(values)), "hipMalloc");
	check(hipMemcpy(on_device, values, sizeof(values), hipMemcpyHostToDevice), "the copy to the GPU");
	square<<<blocks, threads>>>(on_device);
	check(hipGetLastError(), "the launch");
	check(hipDeviceSynchronize(), "the kernel");
	check(hipMemcpy(values, on_device, sizeof(values), hipMemcpyDeviceToHost), "the copy from the GPU");
	check(hipFree(on_device), "hipFree");
	for (unsigned i = 0; i < count; i++) {
		if (values[i] != i * i) {
			std::printf("%s says that %u squared is %u\n", properties.name, i, values[i]);
			return false;
		}
	}
	std::printf("the smoke kernel ran on %s\n", properties.name);
	return true;
}

int main()
{
	int devices = 0;
	hipError_t status = hipGetDeviceCount(&devices);

	if (status == hipErrorNoDevice || (status == hipSuccess && devices == 0)) {
		std::puts("the HIP runtime found no device");
		return std::getenv("PKGFERRY_GPU") ? 1 : 77;
	}
	check(status, "hipGetDeviceCount");
	for (int device = 0; device < devices; device++)
		if (!try_device(device))
			return 1;
	return 0;
}
