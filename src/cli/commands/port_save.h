#pragma once

#include "base/error.h"

/* NULL fields take their values from the job, as this machine submitted it. */
typedef struct {
	const char *id;
	const char *agent_path;
	const char *recipe, *ports;
	const char *name;	  /* of the source patch */
	const char *const *files; /* relative to $srcdir; none: whatever was edited */
	bool from_shell;	  /* the name and the files are those that the shell's port-save was given */
} PortSave;

/* Turns the edits in a failed job's source tree into a source patch that its port applies. */
bool port_save(const PortSave *save, GError **error);

/* Prints each line of `notes` as "  -> line". */
void port_print_notes(const GString *notes);
