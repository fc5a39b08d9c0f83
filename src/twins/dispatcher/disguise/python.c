/* python's audit events let the disguise in whatever options a call has, -I and -S too. */
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../words.h"
#include "disguise.h"

#pragma weak fetestexcept
#pragma weak feclearexcept

typedef struct PyObject PyObject;

OPTIONAL int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data);
OPTIONAL PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
OPTIONAL int PyUnicode_CompareWithASCIIString(PyObject *text, const char *other);
OPTIONAL PyObject *PyDict_New(void);
OPTIONAL PyObject *PyRun_FileExFlags(FILE *file, const char *name, int start, PyObject *globals,
				     PyObject *locals, int closes, void *flags);

enum {
	PY_FILE_INPUT = 257
};

static bool run_startup(const char *path)
{
	effects_pause(true);
	FILE *file = fopen(path, "re");
	PyObject *globals = PyDict_New();
	if (!file || !globals)
		die(path);
	bool has_run = PyRun_FileExFlags(file, path, PY_FILE_INPUT, globals, globals, true, NULL);
	effects_pause(false);
	return has_run;
}

/* The compiler folds constants, and the sign of a NaN that it computes would stand in the .pyc file. */
static void check_bytecode(const char *event)
{
	static _Thread_local bool is_fresh;

	if (strcmp(event, "compile") == 0) {
		is_fresh = true;
		feclearexcept(FE_INVALID);
	} else if (strcmp(event, "exec") == 0) {
		is_fresh = false;
	} else if (is_fresh && strcmp(event, "marshal.dumps") == 0 && fetestexcept(FE_INVALID)) {
		disguise_fall_short("compile", "a constant that is a NaN");
	}
}

static int on_event(const char *event, PyObject *arguments, void *startup)
{
	/* This module asks which files are compiled modules, before anything is imported from a file. */
	if (strcmp(event, "import") == 0 &&
	    PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments, 0), "_frozen_importlib_external") ==
		    0)
		return run_startup(startup) ? 0 : -1;
	if (text_after(event, "ctypes.dlsym"))
		disguise_fall_short("call", "C functions through ctypes");
	check_bytecode(event);
	return 0;
}

void disguise_hook_python(const Disguise *disguise)
{
	const char *startup = routing_get(disguise->twin.part, ROUTING_STARTUP);

	errno = ENOSYS;
	if (startup && PySys_AddAuditHook &&
	    (!fetestexcept || PySys_AddAuditHook(on_event, (void *)startup) < 0))
		die("cannot watch python");
}
