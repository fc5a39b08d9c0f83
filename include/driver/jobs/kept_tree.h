/* The build tree that a failed job has left on its host: visiting it, and saving what was edited there. */
#pragma once

#include "driver/host/connection.h"

typedef struct {
	const char *id;
	const char *twins, *packages; /* as typed, or NULL */
	const char *const *command;   /* empty for a shell */
} ShellVisit;

/* What makes the pkgferry on the job's host open it. */
GStrv kept_tree_arguments(const ShellVisit *visit);

/* Runs `pkgferry shell --here` on the host, with this process's terminal. Returns its exit status, or -1. */
int kept_tree_visit(const Host *host, const ShellVisit *visit, GError **error);

/* NULL fields take their values from the job, as this machine submitted it. */
typedef struct {
	const char *id;
	const char *recipe, *ports;
	const char *name;	  /* of the source patch */
	const char *const *files; /* relative to $srcdir; none: whatever was edited */
	bool from_shell;	  /* the name and the files are those that the shell's port-save was given */
} PortSave;

/* Turns the edits in a failed job's source tree into a source patch that its port applies. */
bool kept_tree_save(Connection *connection, const PortSave *save, GString *notes, GError **error);
