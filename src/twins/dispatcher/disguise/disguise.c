#include "disguise.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../launch.h"
#include "../runs.h"

/* The dispatcher's variable is the last one. It must be gone before anything can pass it on. */
static const char *take_program(void)
{
	static const char prefix[] = PROGRAM_VARIABLE "=";
	char **last = environ;

	if (!last || !*last)
		return NULL;
	while (last[1])
		last++;
	if (strncmp(*last, prefix, strlen(prefix)) != 0)
		return NULL;
	const char *program = *last + strlen(prefix);
	*last = NULL;
	return program;
}

/* Another library's constructor may get here before ours does, but no second thread can. */
const Disguise *disguise_get(void)
{
	static Disguise disguise;
	static bool is_loaded;

	if (!is_loaded) {
		is_loaded = true;
		const char *program = take_program();
		if (program && routing_load(&disguise.routing) &&
		    routing_find(&disguise.routing, program, &disguise.twin))
			disguise.program = program;
	}
	return disguise.program ? &disguise : NULL;
}

void disguise_fall_short(const char *what, const char *name)
{
	const Disguise *disguise = disguise_get();
	char text[PATH_MAX];
	int saved_errno = errno;
	Runs *runs = disguise ? runs_map() : NULL;

	if (runs) {
		snprintf(text, sizeof(text), "%s %s", what, name);
		runs_report(&runs->shortfall, routing_get(disguise->twin.part, ROUTING_PART), text);
	}
	errno = saved_errno;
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
	errno = 0;
}
