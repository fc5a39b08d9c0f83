/* A command's dealings with one host, as a person watches them. */
#pragma once

#include "cli/view/console.h"
#include "driver/host/connection.h"
#include "driver/jobs/note.h"

typedef struct {
	Host *host;
	Console *console;
	Connection *connection;
	bool json;		  /* standard output is kept for one document */
	const char *repository;	  /* the local repository that is to take the packages, or NULL */
	bool has_foreign_options; /* a record chose what the job opens to its recipe */
} Session;

/* Takes the host, and passes on NULL. From now on Ctrl-C ends a wait with ERROR_INTERRUPTED. */
Session *session_new(Host *host, bool json);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* Submits a request, and returns its record: at once with `detach`, otherwise as session_collect(). */
json_t *session_run(Session *session, json_t *request, const JobFolders *folders, bool detach,
		    GError **error);

/* Follows a job, fetches its results and prints the summary. If it has to leave the job, its error says
 * how to come back. */
json_t *session_collect(Session *session, const char *id, const char *output, GError **error);

/* Prints {"jobs": records} for --json, and returns the worst of their exit statuses. */
int session_conclude(bool json, json_t *records);
