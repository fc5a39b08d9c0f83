/* What this machine's kernel says of its processor, as far as that decides which packages it can build. */
#pragma once

#include <glib.h>

typedef struct {
	unsigned address_bits; /* of a virtual address: 39 with Sv39, 48 with Sv48 or on x86_64 */
	GStrv traits;	       /* in the words of the ports' lists: sv39, thead, sg2042, qemu-system */
} Cpu;

/* From /proc/cpuinfo, or $PKGFERRY_CPUINFO, and from device-tree/compatible beside it. */
Cpu cpu_describe(void);
void cpu_clear(Cpu *cpu);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cpu, cpu_clear)
