/* The functions of libc through which a twin would notice what it is. */
#undef _FORTIFY_SOURCE /* it defines readlink() and confstr() as inline functions */

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <iconv.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../words.h"
#include "disguise.h"

/* The linker's name for this library's own ELF header. */
extern const ElfW(Ehdr) __ehdr_start;

ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room);

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones */

EXPORTED int uname(struct utsname *names)
{
	const Disguise *disguise = disguise_get();

	if (syscall(SYS_uname, names) < 0)
		return -1;
	if (disguise)
		snprintf(names->machine, sizeof(names->machine), "%s",
			 routing_get(disguise->routing.general, ROUTING_MACHINE));
	return 0;
}

EXPORTED long sysconf(int name)
{
	if (name == _SC_CHAR_MAX || name == _SC_CHAR_MIN || name == _SC_MINSIGSTKSZ ||
	    (name >= _SC_LEVEL1_ICACHE_SIZE && name <= _SC_LEVEL4_CACHE_LINESIZE))
		disguise_interpreter_falls_short("describe the processor with", "sysconf");
	/* An allocator asks this as it starts, and dlsym() may allocate. */
	return __sysconf(name);
}

/* The others are compilers' options, such as -m64. */
EXPORTED size_t confstr(int name, char *text, size_t size)
{
	if (name > _CS_GNU_LIBPTHREAD_VERSION)
		disguise_interpreter_falls_short("describe the processor with", "confstr");
	return NEXT(confstr)(name, text, size);
}

/* clang and perl find their files, and run themselves again, by /proc/self/exe. */
EXPORTED ssize_t readlink(const char *path, char *buffer, size_t size)
{
	const Disguise *disguise = strcmp(path, "/proc/self/exe") == 0 ? disguise_get() : NULL;

	if (!disguise)
		return syscall(SYS_readlinkat, AT_FDCWD, path, buffer, size);
	size_t length = strnlen(disguise->program, size);
	memcpy(buffer, disguise->program, length);
	return length;
}

EXPORTED ssize_t __readlink_chk(const char *path, char *buffer, size_t size, size_t room)
{
	if (size > room)
		abort();
	return readlink(path, buffer, size);
}

static bool is_foreign_elf(const char *path)
{
	ElfW(Ehdr) header;
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool is_read = read(fd, &header, sizeof(header)) == sizeof(header);
	close(fd);
	return is_read && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       header.e_machine != __ehdr_start.e_machine;
}

/* It lies at the same path in the twin root, but for the machine's name in a triplet. */
static bool find_module(const Routing *routing, const char *path, char *twin)
{
	char *machine = text_format("%s-linux", routing_get(routing->general, ROUTING_MACHINE));
	const char *name = strstr(path, machine);
	struct utsname host;

	syscall(SYS_uname, &host);
	if (name)
		snprintf(twin, PATH_MAX, TWINS_ROOT "%.*s%s-linux%s", (int)(name - path), path, host.machine,
			 name + strlen(machine));
	else
		snprintf(twin, PATH_MAX, TWINS_ROOT "%.*s", (int)(PATH_MAX - sizeof(TWINS_ROOT)), path);
	free(machine);
	routing_each(pattern, routing->parts, ROUTING_MODULE)
		if (fnmatch(pattern, path, 0) == 0)
			return access(twin, F_OK) == 0;
	return false;
}

EXPORTED void *dlopen(const char *path, int flags)
{
	const Disguise *disguise = disguise_get();
	char resolved[PATH_MAX], twin[PATH_MAX];
	Twin module;

	if (path && !strchr(path, '/'))
		disguise_interpreter_falls_short("load", path);
	if (disguise && path && strchr(path, '/') && path_resolve(path, resolved)) {
		if (routing_find(&disguise->routing, resolved, &module))
			path = module.path;
		else if (find_module(&disguise->routing, resolved, twin))
			path = twin;
		/* The target could not load a module for the host's processor. */
		else if (disguise->interprets || is_foreign_elf(resolved))
			disguise_fall_short("load", resolved);
	}
	return NEXT(dlopen)(path, flags);
}

/* glibc has ASCII, UTF-8 and UCS built in. It looks for the others in a folder that only the target has. */
EXPORTED iconv_t iconv_open(const char *to, const char *from)
{
	iconv_t converter = NEXT(iconv_open)(to, from);
	char names[RUNS_NAME_SIZE];

	if ((intptr_t)converter == -1 && errno == EINVAL) {
		snprintf(names, sizeof(names), "%s to %s", from, to);
		disguise_fall_short("convert text from", names);
	}
	return converter;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
