#include <cstdio>
#include <rocblas/rocblas.h>

int main()
{
	char version[64];

	if (rocblas_get_version_string(version, sizeof(version)) != rocblas_status_success)
		return 1;
	std::printf("rocblas_get_version_string() gave %s\n", version);
}
