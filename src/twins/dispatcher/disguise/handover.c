/* gcc's precompiled headers and modules suit only the build of gcc that wrote them, and no argument tells
 * that a call will meet one. A twin that opens such a file starts the call anew, emulated. */
#undef _FORTIFY_SOURCE	 /* it defines open() as an inline function */
#undef _FILE_OFFSET_BITS /* it renames open() */

#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../launch.h"
#include "disguise.h"

/* The dispatcher's command for the same call. The program may change its own copies. */
static Words command, environment;

void disguise_remember_call(const Disguise *disguise, char **argv)
{
	if (!routing_get(disguise->twin.part, ROUTING_EMULATE_FILE))
		return;
	words_add(&command, TWINS_DISPATCHER);
	words_add(&command, disguise->program);
	words_add(&command, *argv++);
	routing_each(argument, disguise->twin.part, ROUTING_ARGUMENT)
		argv++;
	words_add_all(&command, argv);
	words_add_all(&environment, environ);
	words_add(&environment, HANDOVER_VARIABLE "=yes");
}

/* Standard input cannot be read again, nor preprocessed text taken back. Assembly comes only after all
 * headers and modules. */
static bool can_start_anew(void)
{
	bool preprocesses = false, names_output = false;

	for (char **at = command.items + 1; *at; at++) {
		bool is_output = strcmp(at[-1], "-o") == 0;
		bool is_stream =
			strcmp(*at, "-") == 0 || text_after(*at, "/dev/std") || text_after(*at, "/dev/fd/");
		if (is_stream && !is_output && !text_after(at[-1], "-dumpbase"))
			return false;
		preprocesses |= strcmp(*at, "-E") == 0;
		names_output |= is_output && !is_stream;
	}
	return !preprocesses || names_output;
}

static void hand_over_for(const char *path, int flags)
{
	routing_each(pattern, disguise_get()->twin.part, ROUTING_EMULATE_FILE) {
		if (fnmatch(pattern, path, 0) != 0 || (!(flags & O_CREAT) && access(path, F_OK) < 0))
			continue;
		if (can_start_anew())
			execve(command.items[0], command.items, environment.items);
		disguise_fall_short("use", path);
	}
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones */
EXPORTED int open(const char *path, int flags, ...)
{
	va_list arguments;

	va_start(arguments, flags);
	mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	if (command.items)
		hand_over_for(path, flags);
	return open64(path, flags, mode);
}
