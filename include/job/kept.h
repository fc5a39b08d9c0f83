/* A finished job whose build tree was kept, brought back to life for a visit. */
#pragma once

#include "base/files.h"
#include "job/job.h"

typedef struct {
	Job *job; /* with its roots; its record is not saved */
	Fd hold;
} KeptJob;

/* Calls identity_enter(). `twins` overrides the job's own setting, unless it is NULL. */
KeptJob *kept_open(json_t *record, const char *twins, Reporter *reporter, GError **error);
void kept_free(KeptJob *kept);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KeptJob, kept_free)

/* Lays an editor, a pager and the dependencies `names` over its root, for this visit. It goes without the
 * first two if they cannot be had. */
bool kept_add_tools(KeptJob *kept, const char *const *names, GError **error);

/* The job's sandbox, with the network if its build had it. */
Sandbox *kept_sandbox(const KeptJob *kept, GError **error);

/* Runs bash, or `command` unless that is empty, on our standard streams, with makepkg's variables and the
 * recipe's functions. Returns its exit status, or -1. */
int kept_shell(const KeptJob *kept, const char *const *command, GError **error);

/* The exit status with which the shell's `port-save` asks for the edits to be saved. */
enum {
	KEPT_SAVE_STATUS = 75
};
/* Where it leaves its arguments, one a line, in the work folder "logdest". */
#define KEPT_SAVE_FILE "port-save"
