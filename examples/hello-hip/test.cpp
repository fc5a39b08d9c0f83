#include <hello-hip.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

int main()
{
	int values[] = { 1, 2, 14 }, *on_device, devices = 0;

	if (hipGetDeviceCount(&devices) == hipErrorNoDevice) {
		std::puts("the HIP runtime found no device");
		return std::getenv("PKGFERRY_GPU") ? 1 : 77; // a skip only where the test was given none
	}
	if (hipMalloc(&on_device, sizeof(values)) != hipSuccess ||
	    hipMemcpy(on_device, values, sizeof(values), hipMemcpyHostToDevice) != hipSuccess ||
	    hello_hip_triple(on_device, 3) != hipSuccess ||
	    hipMemcpy(values, on_device, sizeof(values), hipMemcpyDeviceToHost) != hipSuccess) {
		std::puts(hipGetErrorName(hipGetLastError()));
		return 1;
	}
	std::printf("%d %d %d\n", values[0], values[1], values[2]);
	return values[0] == 3 && values[1] == 6 && values[2] == 42 ? 0 : 1;
}
