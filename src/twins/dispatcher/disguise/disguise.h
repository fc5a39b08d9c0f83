/* The disguise is a library that the loader puts into every twin. It makes the twin answer as the program
 * that it stands for. It takes the place of functions of other libraries, which have no argument for its
 * state, so that is global. */
#pragma once

#include <dlfcn.h>

#include "../routing.h"

/* For the functions that take the place of others. Everything else is hidden. */
#define EXPORTED __attribute__((visibility("default")))

/* The function that one of these hides. */
#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/* For what only some programs have. Its address is NULL in the others. */
#define OPTIONAL __attribute__((weak, visibility("default")))

/* Only bash has it. */
extern OPTIONAL void *shell_builtins;

typedef struct {
	Routing routing;
	Twin twin;
	const char *program; /* the canonical path of the target's program */
	size_t added;	     /* how many arguments stand in front of the call's own */
	bool interprets;     /* it runs the build's scripts, so anything may be asked of it */
} Disguise;

/* NULL unless the dispatcher started this process. */
const Disguise *disguise_get(void);

/* For what only the target's program can do. An interpreter that has changed nothing yet starts its call
 * anew, emulated. Otherwise the agent is told, and a build ends here, since it is void. */
void disguise_fall_short(const char *what, const char *name);

/* The same, but other twins go on. */
void disguise_interpreter_falls_short(const char *what, const char *name);

/* Whether an interpreter or awk has made a number that may be unlike the target's. */
bool invalid_is_raised(void);
void invalid_note_nan(void);
void invalid_forget(void);

/* Whether this thread has used a long double unlike the target's since the watch began, or began anew. */
bool long_double_was_used(void);
void long_double_watch(void);

/* Falls short for such a number of either kind. */
void invalid_check(void);

/* Notes from now on whether the process does something that must not be done twice. */
void effects_watch(void);

/* For the disguise's own doings. */
void effects_pause(bool is_paused);

/* Ends the watch and removes the process's temporary files. False if it has done more than make those. */
bool effects_undo(void);

/* Keeps what it takes to start the call anew. */
void disguise_remember_call(const Disguise *disguise, char **argv);

/* Becomes the emulated program, and returns only if it cannot. */
void disguise_start_anew(const char *what, const char *name);

/* Makes the program's own calls of a library's function go to another. It must be linked with -z now. */
void disguise_repoint(const void *function, const void *other);

/* Each changes the twin's memory before its main() runs. */
void disguise_replace_strings(const Disguise *disguise);
void disguise_set_includes(const Disguise *disguise);
void disguise_set_make_host(const Disguise *disguise);
void disguise_watch_order(const Disguise *disguise);
void disguise_hook_perl(const Disguise *disguise);
void disguise_hook_python(const Disguise *disguise);
