#include "disguise.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../launch.h"

/* The dispatcher's variable is the last one. It must be gone before anything can pass it on. */
static const char *take_variable(void)
{
	char **last = environ;

	if (!last || !*last)
		return NULL;
	while (last[1])
		last++;
	const char *value = text_after(*last, PROGRAM_VARIABLE "=");
	if (value)
		*last = NULL;
	return value;
}

static void load(Disguise *disguise)
{
	const char *value = take_variable();
	char *program;

	if (!value)
		return;
	disguise->added = strtoul(value, &program, 10);
	if (!routing_load(&disguise->routing) || !routing_find(&disguise->routing, program, &disguise->twin))
		return;
	/* A program that renames itself writes over its first environment. */
	disguise->program = text_format("%s", program);
	disguise->interprets = routing_get(disguise->twin.part, ROUTING_BUILD_COMMAND) != NULL;
}

/* Another library's constructor may get here before ours does, but no second thread can. */
const Disguise *disguise_get(void)
{
	static Disguise disguise;
	static bool is_loaded;

	if (!is_loaded) {
		is_loaded = true;
		load(&disguise);
	}
	return disguise.program ? &disguise : NULL;
}

/* glibc gives constructors the arguments of main(). */
__attribute__((constructor)) static void put_on(int argc, char **argv)
{
	const Disguise *disguise = disguise_get();

	if (!disguise || argc < 1)
		return;
	prctl(PR_SET_NAME, basename(argv[0]));
	disguise_remember_call(disguise, argv);
	disguise_replace_strings(disguise);
	disguise_set_includes(disguise);
	disguise_set_make_host(disguise);
	disguise_watch_order(disguise);
	disguise_hook_perl(disguise);
	disguise_hook_python(disguise);
	if (disguise->interprets)
		effects_watch();
	errno = 0;
}
