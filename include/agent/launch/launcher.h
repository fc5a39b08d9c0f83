/* How a host gets `pkgferry job ID` running, detached. The request's launcher.name picks one; the
 * default, "auto", is "systemd" where logind would kill the job at logout, and "setsid" elsewhere. */
#pragma once

#include "base/document.h"

typedef struct {
	const char *name;
	/* Returns once the job holds its lock, or waits in a queue. */
	bool (*start)(const json_t *request, GError **error);
	/* Whether a job that holds no lock is still to start. NULL: never. */
	bool (*is_waiting)(const json_t *request);
	/* Sees to it that a job with a `cancel` file stops, or takes it off the queue. */
	bool (*cancel)(const json_t *request, GError **error);
	/* May give a job that died a better outcome than "lost". NULL: never. */
	void (*explain)(json_t *record);
} Launcher;

const Launcher *launcher_for(const json_t *request, GError **error);

/* What the job's log should say about the way it was started, or NULL. */
char *launcher_warning(const char *id);
