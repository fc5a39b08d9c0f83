#pragma once

/* Declares `name` as the text of a file of the checkout. The object needs that file as a prerequisite in
 * mk/, since the compiler's list of headers does not show it. The name is global, as link-time optimisation
 * may move its users to another object. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is a name that it declares */
#define EMBED_TEXT(name, path)                                                                               \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path     \
		"\"\n.byte 0\n.popsection");                                                                 \
	extern const char name[] __attribute__((visibility("hidden")))
/* NOLINTEND(bugprone-macro-parentheses) */
