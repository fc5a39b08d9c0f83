/* A GPU that exists only inside one sandbox. The root's own runtime starts on it and loads code, but no
 * instruction is run. */
#pragma once

#include "inspect/scan.h"
#include "inspect/target.h"
#include "sandbox/sandbox.h"

/* Where a sandbox has the folder of the virtual GPU. */
#define VIRTUAL_FOLDER SANDBOX_RUN "/virtual-gpu"
/* Run there, it builds the driver and the loader from the sources. It exits with 77 if there is no `cc`. */
#define VIRTUAL_COMPILE STRINGS("bash", "compile.sh")
#define VIRTUAL_LOAD                                                                                         \
	STRINGS("env", "LD_PRELOAD=" VIRTUAL_FOLDER "/device.so", VIRTUAL_FOLDER "/loader",                  \
		VIRTUAL_FOLDER "/trial")

/* One start of the runtime. */
typedef struct {
	char *target;	   /* that it stands for */
	Target gpu;	   /* a real processor, with each of its features on or off */
	bool is_requested; /* otherwise the packages merely have code for it */
	unsigned parts;	   /* of the runtime, that are among the packages */
	GArray *images;	   /* what to load */
} VirtualRun;

/* The runs that try all AMD code of a scan, and the parts of the runtime among its packages. Requested
 * targets come first. The array owns them, and borrows from the scan. */
GPtrArray *virtual_plan(const Scan *scan, const char *const *requested, const char *const *exceptions);

/* Whether the runs have code to load, and not only a runtime to start. */
bool virtual_plan_has_code(const GPtrArray *runs);

bool virtual_write_sources(const char *folder, GError **error);

/* Gives the sandbox the run's GPU, and all that VIRTUAL_LOAD needs. `folder` has what VIRTUAL_COMPILE made.
 * A call of the runtime may take `seconds`. */
bool virtual_enter(const VirtualRun *run, const char *folder, int seconds, Sandbox *sandbox, GError **error);

typedef enum {
	VIRTUAL_LOADED,
	VIRTUAL_NO_RUNTIME,
	VIRTUAL_UNKNOWN_GPU, /* to the runtime */
	VIRTUAL_HUNG,
	VIRTUAL_FAILED,
} VirtualEnd;

typedef struct {
	VirtualEnd end;
	unsigned objects, kernels;
	bool has_hip;
	const char *path; /* of the file at fault, or NULL; borrowed from the scan */
	char text[640];	  /* what went wrong */
} VirtualOutcome;

/* `status` is that of VIRTUAL_LOAD. */
VirtualOutcome virtual_outcome(const VirtualRun *run, const char *folder, int status);
