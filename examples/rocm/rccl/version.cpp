// Loads the library, which registers its GPU code, and compares its version with the header's.
#include <rccl/rccl.h>

#include <cstdio>

int main()
{
	int version = 0;
	ncclResult_t status = ncclGetVersion(&version);

	std::printf("ncclGetVersion() gave %d\n", version);
	return status != ncclSuccess || version != NCCL_VERSION_CODE;
}
