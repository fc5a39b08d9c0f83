/* The kernel's interpreter for every program of the target in a sandbox with twins. It becomes the
 * program's twin if there is one and the rules allow it, and qemu otherwise. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "audit.h"
#include "launch.h"
#include "runs.h"
#include "sampler.h"

static void count(Runs *runs, const Call *call, bool is_native, bool is_handed_over)
{
	RunsProgram *program = runs_program(runs, basename(call->program));

	atomic_fetch_add(is_native ? &program->native : &program->emulated, 1);
	if (is_handed_over)
		atomic_fetch_sub(&program->native, 1);
	sampler_forget(runs);
	if (!is_native)
		sampler_watch(runs, program);
}

/* With binfmt_misc's flag P the arguments are: this program, the file, and the call's own from argv[0]. */
int main(int argc, char **argv)
{
	char program[PATH_MAX];
	Routing routing;
	Twin twin;

	errno = EINVAL;
	if (argc < 3 || !routing_load(&routing))
		die("only a sandbox of pkgferry can run it");
	Call call = { argv[1], path_resolve(argv[1], program) ? program : argv[1], argv + 2 };
	const char *wish = getenv(TWINS_SWITCH);
	bool is_handed_over = getenv(HANDOVER_VARIABLE) && unsetenv(HANDOVER_VARIABLE) == 0;
	bool is_native = !is_handed_over && !(wish && strcmp(wish, "off") == 0) &&
			 routing_find(&routing, call.program, &twin) && rules_allow(&routing, &twin, &call);

	Runs *runs = runs_map();
	if (runs)
		count(runs, &call, is_native, is_handed_over);
	if (!is_native)
		launch_emulated(&routing, &call);
	if (!wish && routing_get(routing.general, ROUTING_AUDITING) && routing_get(twin.part, ROUTING_AUDIT))
		audit_call(&routing, &twin, &call, runs);
	launch_twin(&routing, &twin, &call);
}
