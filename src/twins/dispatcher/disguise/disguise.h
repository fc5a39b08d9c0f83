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

typedef struct {
	Routing routing;
	Twin twin;
	const char *program; /* the canonical path of the target's program */
} Disguise;

/* NULL unless the dispatcher started this process. */
const Disguise *disguise_get(void);

/* Tells the agent that the twin could not do what its program would have done. */
void disguise_fall_short(const char *what, const char *name);

/* Keeps what it takes to start the call anew. */
void disguise_remember_call(const Disguise *disguise, char **argv);

/* Each changes the twin's memory before its main() runs. */
void disguise_replace_strings(const Disguise *disguise);
void disguise_set_includes(const Disguise *disguise);
void disguise_set_make_host(const Disguise *disguise);
