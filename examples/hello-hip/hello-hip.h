#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Starts a kernel that triples `count` numbers in the GPU's memory. Returns a hipError_t. */
int hello_hip_triple(int *values, unsigned count);

#ifdef __cplusplus
}
#endif
