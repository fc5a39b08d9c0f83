/* x86 has a long double of its own, and computes with it in registers that serve nothing else. They keep a
 * number after it has been taken off their stack, so a mark in them shows whether any of python's
 * modules has used one. perl is not watched so: its printf passes every number through them, unharmed. */
#include <float.h>
#include <string.h>
#include <sys/ucontext.h>

#include "disguise.h"

#ifdef __x86_64__

enum {
	REGISTER_SIZE = 10
};

static const long double MARK = -LDBL_MAX / 3, ZERO = 0;

static bool is_watching;

void long_double_watch(void)
{
	is_watching = true;
	__asm__ volatile(".rept 8; fldt %0; .endr; .rept 8; fstp %%st(0); .endr"
			 :
			 : "m"(MARK)
			 : "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)");
}

bool long_double_was_used(void)
{
	_Alignas(16) struct _libc_fpstate state;
	const size_t count = sizeof(state._st) / sizeof(*state._st);
	size_t marks = 0, zeros = 0;

	if (!is_watching)
		return false;
	__asm__ volatile("fxsave %0" : "=m"(state));
	for (size_t i = 0; i < count; i++) {
		marks += memcmp(&state._st[i], (const void *)&MARK, REGISTER_SIZE) == 0;
		zeros += memcmp(&state._st[i], (const void *)&ZERO, REGISTER_SIZE) == 0;
	}
	/* A signal's handler starts with cleared registers. */
	return marks < count && zeros < count;
}

#else /* The other hosts' long double is the targets'. */

void long_double_watch(void)
{
}

bool long_double_was_used(void)
{
	return false;
}

#endif
