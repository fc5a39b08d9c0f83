#include "launch.h"

#include <unistd.h>

void launch_emulated(const Routing *routing, const Call *call)
{
	Words command = { 0 };

	words_add(&command, routing_get(routing->general, ROUTING_QEMU));
	words_add(&command, "-0");
	words_add(&command, call->argv[0]);
	words_add(&command, "--");
	words_add(&command, call->path);
	words_add_all(&command, call->argv + 1);
	execv(command.items[0], command.items);
	die(command.items[0]);
}

/* The loader's options, unlike its variables, do not reach the programs that the twin starts. */
void launch_twin(const Routing *routing, const Twin *twin, const Call *call)
{
	Words command = { 0 };
	Words environment = { 0 };

	words_add(&command, routing_get(routing->general, ROUTING_LOADER));
	words_add(&command, "--inhibit-cache");
	words_add(&command, "--glibc-hwcaps-mask");
	words_add(&command, "");
	words_add(&command, "--library-path");
	words_add(&command, routing_get(twin->part, ROUTING_LIBRARY_PATH)
				    ?: routing_get(routing->general, ROUTING_LIBRARY_PATH));
	words_add(&command, "--preload");
	words_add(&command, TWINS_DISGUISE);
	words_add(&command, "--argv0");
	words_add(&command, call->argv[0]);
	words_add(&command, twin->path);
	routing_each(argument, twin->part, ROUTING_ARGUMENT)
		words_add(&command, argument);
	words_add_all(&command, call->argv + 1);

	words_add_all(&environment, environ);
	words_add(&environment, text_format(PROGRAM_VARIABLE "=%s", call->program));
	execve(command.items[0], command.items, environment.items);
	die(command.items[0]);
}
