/* Loads the runtime and starts it. Without a GPU it must get as far as asking the kernel for one. */
#include <hsa.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	hsa_status_t status = hsa_init();

	printf("hsa_init() returned %#x\n", status);
	if (status == HSA_STATUS_SUCCESS)
		return hsa_shut_down() != HSA_STATUS_SUCCESS;
	return status != HSA_STATUS_ERROR_OUT_OF_RESOURCES || access("/dev/kfd", R_OK | W_OK) == 0;
}
