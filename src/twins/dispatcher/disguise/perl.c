/* PkgferryTwin.pm overrides the functions through which perl shows the processor. A script that writes CORE::
 * before one gets past that, but perl's compiler then makes the operation itself, which is seen here. */
#include <string.h>

#include "disguise.h"

typedef void *(*Checker)(void *interpreter, void *operation);

extern OPTIONAL const char *const PL_op_name[];
extern OPTIONAL Checker PL_check[];
OPTIONAL void *Perl_get_cv(void *interpreter, const char *name, int flags);

static Checker replace_checker(const char *name, Checker checker)
{
	size_t code = 0;

	while (strcmp(PL_op_name[code], name) != 0)
		code++;
	Checker replaced = PL_check[code];
	PL_check[code] = checker;
	return replaced;
}

/* The module itself is compiled before its overrides exist. */
#define CHECKER(name)                                                                                        \
	static Checker next_##name;                                                                          \
	static void *check_##name(void *interpreter, void *operation)                                        \
	{                                                                                                    \
		if (Perl_get_cv(interpreter, "CORE::GLOBAL::" #name, 0))                                     \
			disguise_fall_short("use", "CORE::" #name);                                          \
		return next_##name(interpreter, operation);                                                  \
	}

CHECKER(pack)
CHECKER(unpack)
CHECKER(syscall)

void disguise_hook_perl(const Disguise *disguise)
{
	if (!disguise->interprets || !PL_check)
		return;
	next_pack = replace_checker("pack", check_pack);
	next_unpack = replace_checker("unpack", check_unpack);
	next_syscall = replace_checker("syscall", check_syscall);
}
