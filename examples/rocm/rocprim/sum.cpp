// Instantiates one of the algorithms, so that its kernels are compiled.
#include <rocprim/device/device_reduce.hpp>

hipError_t sum(void *scratch, size_t &scratch_size, const int *numbers, size_t count, int *result)
{
	return rocprim::reduce(scratch, scratch_size, numbers, result, count);
}
