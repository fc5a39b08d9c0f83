/* No argument tells that a call will meet a precompiled header, a procedural macro or a compiled module that
 * suits only the target's program. A twin that does starts the call anew, emulated, if it still can. */
#undef _FORTIFY_SOURCE	 /* it defines open() as an inline function */
#undef _FILE_OFFSET_BITS /* it renames open() */

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../launch.h"
#include "../runs.h"
#include "disguise.h"

/* A script opens this path, followed by what it is about to do, to say that only the target can do it. */
#define CANNOT TWINS_KIT "/cannot/"

/* The dispatcher's command for the same call, and what the process had inherited. */
static struct {
	Words command, environment;
	char *folder;
	mode_t umask;
	sigset_t blocked, ignored;
} start;

static void add_copies(Words *words, char **texts)
{
	for (; *texts; texts++)
		words_add(words, text_format("%s", *texts));
}

void disguise_remember_call(const Disguise *disguise, char **argv)
{
	struct sigaction action;

	if (!disguise->interprets && !routing_get(disguise->twin.part, ROUTING_EMULATE_FILE) &&
	    !routing_get(disguise->twin.part, ROUTING_BORROW))
		return;
	words_add(&start.command, TWINS_DISPATCHER);
	words_add(&start.command, disguise->program);
	words_add(&start.command, text_format("%s", argv[0]));
	add_copies(&start.command, argv + 1 + disguise->added);
	add_copies(&start.environment, environ);
	start.folder = getcwd(NULL, 0);
	umask(start.umask = umask(0));
	sigprocmask(SIG_BLOCK, NULL, &start.blocked);
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&start.ignored, number);
}

void disguise_start_anew(const char *what, const char *name)
{
	if (!start.folder || chdir(start.folder) < 0)
		return;
	umask(start.umask);
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&start.ignored, number) ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &start.blocked, NULL);
	words_add(&start.environment, text_format(HANDOVER_VARIABLE "=its twin cannot %s %s", what, name));
	execve(start.command.items[0], start.command.items, start.environment.items);
}

void disguise_fall_short(const char *what, const char *name)
{
	const Disguise *disguise = disguise_get();
	int saved_errno = errno;

	if (disguise && disguise->interprets && effects_undo())
		disguise_start_anew(what, *name == '/' ? basename(name) : name);
	Runs *runs = disguise ? runs_map() : NULL;
	if (runs)
		runs_report(&runs->shortfall, routing_get(disguise->twin.part, ROUTING_PART),
			    text_format("%s %s", what, name));
	/* This reaches the builder's processes in the sandbox, and no others. */
	if (runs && runs->is_building == '1') {
		kill(-1, SIGKILL);
		raise(SIGKILL);
	}
	/* A script would take the failure for a missing module, and go on without it. */
	errno = ENOTSUP;
	if (disguise && disguise->interprets)
		die(text_format("set " TWINS_SWITCH "=off, since the twin of %s cannot %s %s",
				disguise->program, what, name));
	errno = saved_errno;
}

void disguise_interpreter_falls_short(const char *what, const char *name)
{
	const Disguise *disguise = disguise_get();

	if (disguise && disguise->interprets)
		disguise_fall_short(what, name);
}

/* Standard input cannot be read again, nor preprocessed text taken back. A compiler writes its other results
 * only after it has read all headers and modules. */
static bool compiler_can_start_anew(void)
{
	bool preprocesses = false, names_output = false;

	for (char **at = start.command.items + 1; *at; at++) {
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
	const Disguise *disguise = disguise_get();

	invalid_check();
	if (text_after(path, CANNOT))
		disguise_fall_short("use", text_after(path, CANNOT));
	routing_each(pattern, disguise->twin.part, ROUTING_EMULATE_FILE) {
		if (fnmatch(pattern, path, FNM_EXTMATCH) != 0 ||
		    (!(flags & O_CREAT) && access(path, F_OK) < 0))
			continue;
		if (!disguise->interprets && compiler_can_start_anew())
			disguise_start_anew("use", basename(path));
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
	if (start.command.items)
		hand_over_for(path, flags);
	return openat64(AT_FDCWD, path, flags, mode);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int open64(const char *path, int flags, ...) __attribute__((alias("open")));
