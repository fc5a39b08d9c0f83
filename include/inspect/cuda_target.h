/* NVIDIA's targets: sm_90 for machine code and compute_90 for PTX, which the driver compiles. */
#pragma once

#include "inspect/target.h"

typedef struct {
	bool is_ptx;
	unsigned version; /* the compute capability, with its minor version as the last digit */
	char suffix;	  /* 'a' for that very GPU, 'f' for its family, or 0 */
} CudaTarget;

bool cuda_target_parse(const char *id, CudaTarget *target);
char *cuda_target_format(const CudaTarget *target);

/* As target_judge(), where no ID is the wanted one itself. */
Verdict cuda_target_judge(const CudaTarget *wanted, const char *const *present);
