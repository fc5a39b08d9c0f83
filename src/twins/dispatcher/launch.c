#include "launch.h"

#include <unistd.h>

void launch_emulated(const Plan *plan, const Call *call)
{
	Words command = { 0 };

	words_add(&command, plan_get(plan->general, PLAN_QEMU));
	words_add(&command, "-0");
	words_add(&command, call->argv[0]);
	words_add(&command, "--");
	words_add(&command, call->path);
	words_add_all(&command, call->argv + 1);
	execv(command.items[0], command.items);
	die(command.items[0]);
}

/* The loader's options, unlike its variables, do not reach the programs that the twin starts. */
void launch_twin(const Plan *plan, const Twin *twin, const Call *call)
{
	Words command = { 0 };
	Words environment = { 0 };

	words_add(&command, plan_get(plan->general, PLAN_LOADER));
	words_add(&command, "--inhibit-cache");
	words_add(&command, "--glibc-hwcaps-mask");
	words_add(&command, "");
	words_add(&command, "--library-path");
	words_add(&command, plan_get(plan->general, PLAN_LIBRARY_PATH));
	words_add(&command, "--preload");
	words_add(&command, TWINS_DISGUISE);
	words_add(&command, "--argv0");
	words_add(&command, call->argv[0]);
	words_add(&command, twin->path);
	plan_each(argument, twin->part, PLAN_ARGUMENT)
		words_add(&command, argument);
	words_add_all(&command, call->argv + 1);

	words_add_all(&environment, environ);
	words_add(&environment, text_format(PROGRAM_VARIABLE "=%s", call->program));
	execve(command.items[0], command.items, environment.items);
	die(command.items[0]);
}
