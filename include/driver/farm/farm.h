/* Runs a plan on one or more hosts, and keeps the results in a local repository. The driver has no state of
 * its own: what is built stands in the repository, and what is under way in the hosts' jobs. */
#pragma once

#include "driver/request/build_request.h"

/* Beside the records: the plan's document, with each step's `state`, `job`, `host` and `reason`. */
#define FARM_PLAN_FILE "pkgferry-plan.json"

typedef struct FarmObserver FarmObserver;
struct FarmObserver {
	Reporter *reporter; /* several threads call it at once */

	/* These are called on the thread of farm_run(). */
	void (*planned)(FarmObserver *observer, const json_t *plan);
	/* A job has come to its end, and its files are in `output`. */
	void (*collected)(FarmObserver *observer, const json_t *record, const char *output);
	/* With `detach`: a job was started, or found running. */
	void (*detached)(FarmObserver *observer, const json_t *record);
	/* A few times a second: {"hosts": [{"name", "lost", "slots", "jobs": [{"name", "seconds",
	 * "activity"}]}], "counts": {state: steps}}. It is not called for a lone recipe, whose log goes to
	 * the reporter. */
	void (*tick)(FarmObserver *observer, const json_t *view);
};

/* All is borrowed. */
typedef struct {
	BuildSettings settings;
	const GPtrArray *hosts;
	const char *const *folders;
	const char *local_repo; /* NULL: one in the cache, until the run has succeeded */
	const char *output;	/* NULL: each recipe's folder */
	unsigned slots;		/* for hosts that have no setting; 0: the default */
	bool rebuild;
	bool detach;
	bool retry_failed;  /* also with `detach` */
	const char *notify; /* a shell command, or NULL */
} FarmOptions;

/* Returns the plan as it has ended, with the command's exit status in `status`. Ctrl-C ends it early, and
 * leaves the jobs running. NULL if nothing could start. */
json_t *farm_run(const FarmOptions *options, FarmObserver *observer, GError **error);
