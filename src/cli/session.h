/* A command's dealings with one host, as a person watches them. */
#pragma once

#include "cli/view/console.h"
#include "driver/jobs/delivery.h"
#include "driver/jobs/kept_tree.h"
#include "driver/request/submission.h"

typedef struct {
	Host *host;
	Console *console;
	Reporter *reporter; /* the console's */
	Connection *connection;
	bool json; /* standard output is kept for one document */
} Session;

/* Takes the host, and passes on NULL. From now on Ctrl-C ends a wait with ERROR_INTERRUPTED. */
Session *session_new(Host *host, bool json);
/* On the host of the job that is resumed, or else of -H. */
Session *session_for_build(const BuildOptions *options, GError **error);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Starts a job, and returns its record: at once with `detach`, otherwise as session_collect(). */
json_t *session_run(Session *session, const Submission *submission, bool detach, GError **error);

/* Follows a job, fetches its results and prints the summary. If it has to leave the job, its error says
 * how to come back. */
json_t *session_collect(Session *session, const char *id, const Delivery *delivery, GError **error);

/* Prints {"jobs": records} for --json, and returns the worst of their exit statuses. */
int session_conclude(bool json, json_t *records);

/* For `port save`, and for the shell's port-save. Returns the exit status. */
int session_save_port(const PortSave *save, const char *agent_path, GError **error);
