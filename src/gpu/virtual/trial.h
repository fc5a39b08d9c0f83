/* The file that pkgferry and the loader share: what to load, and how far it got. The loader maps it, so what
 * it wrote outlasts a crash. */
#pragma once

#include <stdint.h>

/* How much of the runtime the packages themselves are, which is then tried further. */
typedef enum {
	OWNS_THUNK = 1 << 0,
	OWNS_HSA = 1 << 1,
	OWNS_HIP = 1 << 2,
	OWNS_ROCMINFO = 1 << 3,
} RuntimePart;

/* The loader's exit status, where it is neither 0 nor a failure. */
enum {
	TRIAL_NO_RUNTIME = 77,
	TRIAL_UNKNOWN_GPU = 78,
};

typedef struct {
	uint64_t offset, size;
	char path[4096];
} TrialImage;

typedef struct {
	uint32_t parts;	  /* of RuntimePart */
	uint32_t seconds; /* that one call may take */
	uint32_t image_count;
	char processor[32];

	/* The loader writes these. */
	uint32_t image; /* the one at hand, counted from 1; or 0 */
	uint32_t objects, kernels;
	uint32_t has_hip;
	char call[64], error[512];

	TrialImage images[];
} Trial;
