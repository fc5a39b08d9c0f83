/* What an inspection has to say about a file. */
#pragma once

typedef enum {
	FINDING_DAMAGED,     /* truncated, lying or past a limit */
	FINDING_UNINSPECTED, /* may hold GPU code that we cannot see */
	FINDING_MISLABELLED,
	FINDING_MISSING_TARGET,
	FINDING_NO_GPU_CODE,
	FINDING_SPIRV_ONLY,
	FINDING_TENSILE,
	FINDING_DEBUG_FILE,
	FINDING_WRONG_MACHINE,
	FINDING_RPATH,
	FINDING_MISSING_LIBRARY,
	FINDING_KINDS,
} FindingKind;
