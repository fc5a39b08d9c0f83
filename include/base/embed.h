#pragma once

/* Declares `name` as the bytes of a file of the checkout. They end at `name`_end, where a NUL follows. The
 * object needs that file as a prerequisite in mk/embed.mk. The names are global, as link-time optimisation
 * may move their users to another object. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is a name that it declares */
#define EMBED_LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define EMBED_FILE(name, path)                                                                               \
	__asm__(".pushsection .rodata\n" EMBED_LABEL(name) ".incbin \"" path "\"\n" EMBED_LABEL(             \
		name##_end) ".byte 0\n.popsection");                                                         \
	extern __attribute__((visibility("hidden"))) const char name[], name##_end[]
/* NOLINTEND(bugprone-macro-parentheses) */
