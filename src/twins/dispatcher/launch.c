#include "launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* qemu's own variable goes first, as it does where there is no dispatcher. */
static void add_cpu(Words *command)
{
	static char cpu[4096];
	int fd = getenv("QEMU_CPU") ? -1 : open(TWINS_CPU, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, cpu, sizeof(cpu) - 1) <= 0)
		return;
	words_add(command, "-cpu");
	words_add(command, cpu);
}

void launch_emulated(const Call *call)
{
	Words command = { 0 };

	words_add(&command, TWINS_QEMU);
	add_cpu(&command);
	words_add(&command, "-0");
	words_add(&command, call->argv[0]);
	words_add(&command, "--");
	words_add(&command, call->path);
	words_add_all(&command, call->argv + 1);
	execv(command.items[0], command.items);
	die(command.items[0]);
}

static bool has_option(const Words *arguments, const char *option)
{
	size_t length = strcspn(option, "=");

	for (size_t i = 0; i < arguments->count; i++)
		if (strncmp(arguments->items[i], option, length) == 0 &&
		    strchr("=", arguments->items[i][length]))
			return true;
	return false;
}

/* Returns how many it has added. */
static size_t add_arguments(Words *command, const Twin *twin, const Call *call)
{
	size_t before = command->count;
	Words given = { 0 };

	routing_each(argument, twin->part, ROUTING_ARGUMENT)
		words_add(command, argument);
	if (routing_get(twin->part, ROUTING_DEFAULT))
		rules_read_arguments(twin, call, &given);
	routing_each(option, twin->part, ROUTING_DEFAULT)
		if (!has_option(&given, option))
			words_add(command, option);
	return command->count - before;
}

static const char *library_path(const Routing *routing, const Twin *twin)
{
	const char *path = routing_get(twin->part, ROUTING_LIBRARY_PATH)
				   ?: routing_get(routing->general, ROUTING_LIBRARY_PATH);

	routing_each(folder, twin->part, ROUTING_LIBRARY_FOLDER)
		path = text_format("%s:" TWINS_ROOT "%s", path, folder);
	return path;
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
	words_add(&command, library_path(routing, twin));
	words_add(&command, "--preload");
	words_add(&command, TWINS_DISGUISE);
	words_add(&command, "--argv0");
	words_add(&command, call->argv[0]);
	words_add(&command, twin->path);
	size_t added = add_arguments(&command, twin, call);
	words_add_all(&command, call->argv + 1);

	words_add_all(&environment, environ);
	words_add(&environment, text_format(PROGRAM_VARIABLE "=%zu%s", added, call->program));
	execve(command.items[0], command.items, environment.items);
	die(command.items[0]);
}
