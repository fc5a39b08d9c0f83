#include <cstdio>
#include <rocrand/rocrand.h>

int main()
{
	int version = 0;

	if (rocrand_get_version(&version) != ROCRAND_STATUS_SUCCESS)
		return 1;
	std::printf("rocrand_get_version() gave %d\n", version);
	return version != ROCRAND_VERSION;
}
