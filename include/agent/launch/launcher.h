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

/* Runs pkgferry with arguments that make it fork, where it outlives the login. */
void launcher_detach(const char *const *arguments);

/* A job's record as it stands. A job that died without a result is first sealed as lost. */
json_t *launcher_record(const char *id, GError **error);

/* Whether systemd-logind kills this user's processes at logout. False on a host without it. */
bool logind_kills_sessions(void);

/* Whether the user's own systemd, and what runs under it, outlives their last session. */
bool logind_user_lingers(void);
