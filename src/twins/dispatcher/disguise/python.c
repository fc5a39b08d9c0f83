/* python's audit events let the disguise in whatever options a call has, -I and -S too. */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../words.h"
#include "disguise.h"

typedef struct {
	ssize_t references;
	const void *type;
	double parts[]; /* of a float or a complex number */
} PyObject;

typedef int (*PyRefTracer)(PyObject *object, int event, void *data);

extern OPTIONAL const char PyFloat_Type[], PyComplex_Type[];

OPTIONAL int PyRefTracer_SetTracer(PyRefTracer tracer, void *data);
OPTIONAL PyRefTracer PyRefTracer_GetTracer(void **data);
OPTIONAL int PySys_AddAuditHook(int (*hook)(const char *, PyObject *, void *), void *data);
OPTIONAL PyObject *PyTuple_GetItem(PyObject *tuple, ssize_t index);
OPTIONAL int PyUnicode_CompareWithASCIIString(PyObject *text, const char *other);
OPTIONAL PyObject *PyDict_New(void);
OPTIONAL PyObject *PyDict_GetItemString(PyObject *dictionary, const char *key);
OPTIONAL PyObject *PyObject_CallNoArgs(PyObject *function);
OPTIONAL PyObject *PyRun_FileExFlags(FILE *file, const char *name, int start, PyObject *globals,
				     PyObject *locals, int closes, void *flags);

enum {
	PY_FILE_INPUT = 257,
	PY_OBJECT_CREATED = 0,
};

static PyObject *globals; /* of the start-up file */

/* Every processor's arithmetic leaves this NaN as it is. */
static bool is_plain_nan(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return bits == 0x7ff8000000000000;
}

/* Sees every object come and go, whether an operator, a parser or a compiled module has made it. A new number
 * has no value yet, so it is looked at one event later. */
static int on_object(PyObject *object, int event, void *data)
{
	static const double *parts;
	static int part_count;

	(void)data;
	while (part_count > 0) {
		double part = parts[--part_count];
		if (isnan(part) && !is_plain_nan(part))
			invalid_note_nan();
	}
	if (event == PY_OBJECT_CREATED) {
		parts = object->parts;
		part_count = object->type == PyFloat_Type ? 1 : object->type == PyComplex_Type ? 2 : 0;
	}
	return 0;
}

static bool run_startup(const char *path)
{
	/* It would call on_object() without the first one's lock. */
	if (globals)
		disguise_fall_short("use", "a second interpreter");
	if (!PyRefTracer_SetTracer || PyRefTracer_SetTracer(on_object, NULL) < 0)
		die("cannot watch the numbers of a python before 3.13");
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
	void *data;

	if (globals && PyRefTracer_GetTracer(&data) != on_object)
		disguise_fall_short("use", "tracemalloc");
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

	if (!startup || !PySys_AddAuditHook)
		return;
	long_double_watch();
	errno = ENOSYS;
	if (PySys_AddAuditHook(on_event, (void *)startup) < 0)
		die("cannot watch python");
}
