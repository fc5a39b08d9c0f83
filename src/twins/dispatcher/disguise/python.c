/* python's audit events let the disguise in whatever options a call has, -I and -S too. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../words.h"
#include "disguise.h"

typedef struct PyObject PyObject;

OPTIONAL int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data);
OPTIONAL PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
OPTIONAL int PyUnicode_CompareWithASCIIString(PyObject *text, const char *other);
OPTIONAL PyObject *PyDict_New(void);
OPTIONAL PyObject *PyDict_GetItemString(PyObject *dictionary, const char *key);
OPTIONAL PyObject *PyObject_CallNoArgs(PyObject *function);
OPTIONAL PyObject *PyRun_FileExFlags(FILE *file, const char *name, int start, PyObject *globals,
				     PyObject *locals, int closes, void *flags);

enum {
	PY_FILE_INPUT = 257
};

static PyObject *globals; /* of the start-up file */

static bool run_startup(const char *path)
{
	effects_pause(true);
	FILE *file = fopen(path, "re");
	globals = PyDict_New();
	if (!file || !globals)
		die(path);
	bool has_run = PyRun_FileExFlags(file, path, PY_FILE_INPUT, globals, globals, true, NULL);
	effects_pause(false);
	return has_run;
}

static bool imports(const char *event, PyObject *arguments, const char *module)
{
	return strcmp(event, "import") == 0 &&
	       PyUnicode_CompareWithASCIIString(PyTuple_GetItem(arguments, 0), module) == 0;
}

static int on_event(const char *event, PyObject *arguments, void *startup)
{
	/* This module asks which files are compiled modules, before anything is imported from a file. */
	if (imports(event, arguments, "_frozen_importlib_external"))
		return run_startup(startup) ? 0 : -1;
	if (text_after(event, "ctypes.dlsym"))
		disguise_fall_short("call", "C functions through ctypes");
	/* PyYAML's constructor computes a NaN as it is imported, and this is the next event. */
	if (invalid_is_raised() && imports(event, arguments, "yaml.resolver")) {
		PyObject *mend = PyDict_GetItemString(globals, "mend_yaml");
		if (mend) {
			invalid_forget();
			return PyObject_CallNoArgs(mend) ? 0 : -1;
		}
	}
	invalid_check();
	return 0;
}

void disguise_hook_python(const Disguise *disguise)
{
	const char *startup = routing_get(disguise->twin.part, ROUTING_STARTUP);

	errno = ENOSYS;
	if (startup && PySys_AddAuditHook && PySys_AddAuditHook(on_event, (void *)startup) < 0)
		die("cannot watch python");
}
