/* bash, make and LLVM have their host's triple compiled in. They export the symbols used here for the sake
 * of their plug-ins. If a later version changes them, the twin fails its probe and stays unused. */
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "disguise.h"

/* The start of bash's SHELL_VAR. */
typedef struct {
	char *name;
	void *value;
} BashVariable;

/* libstdc++'s std::string, with its text on the heap. */
typedef struct {
	char *text;
	size_t length;
	size_t capacity;
	size_t unused;
} CxxString;

enum {
	BASH_VERSINFO_MACHTYPE = 5
};

extern OPTIONAL const char *make_host;

OPTIONAL BashVariable *find_variable(const char *name);
OPTIONAL BashVariable *bind_variable(const char *name, const char *value, int flags);
OPTIONAL int array_insert(void *array, intmax_t index, const char *value);

#define LLVM_DEFAULT_TRIPLE "_ZN4llvm3sys22getDefaultTargetTripleB5cxx11Ev"
EXPORTED CxxString llvm_default_triple(void) __asm__(LLVM_DEFAULT_TRIPLE);

static const char *target_triple(void)
{
	const Disguise *disguise = disguise_get();

	return disguise ? routing_get(disguise->twin.part, ROUTING_TRIPLE) : NULL;
}

void disguise_set_make_host(const Disguise *disguise)
{
	const char *triple = routing_get(disguise->twin.part, ROUTING_TRIPLE);

	if (triple && &make_host)
		make_host = triple;
}

/* Through the environment these would be exported, and so reach the shell's children. */
static void set_bash_variables(const char *triple)
{
	BashVariable *version = find_variable("BASH_VERSINFO");
	char *processor = strndup(triple, strcspn(triple, "-"));

	if (processor && !getenv("HOSTTYPE"))
		bind_variable("HOSTTYPE", processor, 0);
	if (!getenv("MACHTYPE"))
		bind_variable("MACHTYPE", triple, 0);
	if (version)
		array_insert(version->value, BASH_VERSINFO_MACHTYPE, triple);
	free(processor);
}

/* bash asks for its process group just after it has made its variables, and before it runs anything. */
EXPORTED pid_t getpgrp(void)
{
	static bool is_done;

	if (!is_done && find_variable && bind_variable && array_insert && target_triple()) {
		is_done = true;
		set_bash_variables(target_triple());
	}
	return syscall(SYS_getpgid, 0);
}

/* Adding --target would not do: clang hashes its arguments into the symbols of HIP objects. */
CxxString llvm_default_triple(void)
{
	const char *triple = target_triple();

	/* Only a table without a Triple gets here, and a guess would silently write the host's code. */
	if (!triple)
		triple = "unknown-unknown-unknown";
	char *text = strdup(triple);
	if (!text)
		abort();
	return (CxxString){ text, strlen(text), strlen(text) };
}
