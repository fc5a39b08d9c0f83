/* The kernel's interpreter for every program of the target in a job's sandbox. It becomes the program's
 * twin if there is one and the rules allow it, and qemu otherwise. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "audit.h"
#include "launch.h"
#include "runs.h"
#include "sampler.h"

/* time_limits.sh sets it for the one call that it makes. */
#define SCALED_VARIABLE "PKGFERRY_LIMITS_SCALED"

static const char *take_variable(const char *name)
{
	const char *value = getenv(name);

	unsetenv(name);
	return value;
}

static bool is_test_runner(const Call *call)
{
	char **argv = call->argv;

	return strcmp(call->program, "/usr/bin/ctest") == 0 ||
	       (text_after(call->program, "/usr/bin/python") && argv[1] && argv[2] &&
		strcmp(basename(argv[1]), "meson") == 0 && strcmp(argv[2], "test") == 0);
}

static _Noreturn void scale_time_limits(const Call *call)
{
	Words command = { 0 };

	words_add(&command, "/usr/bin/bash");
	words_add(&command, TWINS_TIME_LIMITS);
	words_add(&command, call->path);
	words_add_all(&command, call->argv + 1);
	execv(command.items[0], command.items);
	die(command.items[0]);
}

/* `rule` is NULL for a twin. */
static void count(Runs *runs, const Call *call, const char *rule, bool is_handed_over)
{
	RunsProgram *program = runs_program(runs, basename(call->program), rule ?: "");

	atomic_fetch_add(rule ? &program->emulated : &program->native, 1);
	if (is_handed_over)
		atomic_fetch_sub(&runs_program(runs, basename(call->program), "")->native, 1);
	sampler_forget(runs);
	if (rule)
		sampler_watch(runs, program);
}

static const char *choose(const Routing *routing, const Call *call, const char *wish, Twin *twin)
{
	if (!routing_find(routing, call->program, twin))
		return RULE_NO_TWIN;
	if (wish && strcmp(wish, "off") == 0)
		return TWINS_SWITCH " is off";
	return rules_object(routing, twin, call);
}

/* With binfmt_misc's flag P the arguments are: this program, the file, and the call's own from argv[0]. */
int main(int argc, char **argv)
{
	char program[PATH_MAX];
	Routing routing;
	Twin twin;

	errno = EINVAL;
	if (argc < 3)
		die("only a sandbox of pkgferry can run it");
	Call call = { argv[1], path_resolve(argv[1], program) ? program : argv[1], argv + 2 };
	const char *handover = take_variable(HANDOVER_VARIABLE);
	/* A static twin has no disguise to remove it. */
	take_variable(PROGRAM_VARIABLE);
	if (!handover && is_test_runner(&call) && !take_variable(SCALED_VARIABLE))
		scale_time_limits(&call);
	if (!routing_load(&routing))
		launch_emulated(&call);

	const char *wish = getenv(TWINS_SWITCH);
	Runs *runs = runs_map();
	call.is_building = (runs && runs->is_building == '1') || (wish && strcmp(wish, "on") == 0);
	const char *rule = handover ?: choose(&routing, &call, wish, &twin);
	if (runs)
		count(runs, &call, rule, handover != NULL);
	if (rule)
		launch_emulated(&call);
	if (!wish && routing_get(routing.general, ROUTING_AUDITING) && routing_get(twin.part, ROUTING_AUDIT))
		audit_call(&routing, &twin, &call, runs);
	launch_twin(&routing, &twin, &call);
}
