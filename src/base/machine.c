#include "base/machine.h"

#include <elf.h>
#include <glib.h>
#include <sys/utsname.h>

#ifndef EM_LOONGARCH
#define EM_LOONGARCH 258
#endif

static const struct {
	Machine machine;
	const char *aliases[4];
} machines[] = {
	{ { "x86_64", "x86_64", EM_X86_64, true, false }, { "amd64" } },
	{ { "riscv64", "riscv64", EM_RISCV, true, false } },
	{ { "aarch64", "aarch64", EM_AARCH64, true, false }, { "arm64" } },
	{ { "loongarch64", "loongarch64", EM_LOONGARCH, true, false }, { "loong64" } },
	{ { "ppc64le", "ppc64le", EM_PPC64, true, false }, { "ppc64el", "powerpc64le" } },
	{ { "ppc64", "ppc64", EM_PPC64, true, true }, { "powerpc64" } },
	{ { "ppc", "ppc", EM_PPC, false, true }, { "powerpc" } },
	{ { "s390x", "s390x", EM_S390, true, true } },
	{ { "mips64", "mips64el", EM_MIPS, true, false }, { "mips64el" } },
	{ { "sparc64", "sparc64", EM_SPARCV9, true, true } },
	{ { "armv7l", "arm", EM_ARM, false, false }, { "armv7h", "armhf", "armel" } },
	{ { "i686", "i386", EM_386, false, false }, { "i386", "pentium4" } },
	{ { "riscv32", "riscv32", EM_RISCV, false, false } },
};

const Machine *machine_find(const char *name)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(machines); i++)
		if (g_str_equal(machines[i].machine.name, name) || g_strv_contains(machines[i].aliases, name))
			return &machines[i].machine;
	return NULL;
}

const Machine *machine_from_elf(uint16_t elf_machine, bool is_64_bit, bool is_big_endian)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
		const Machine *machine = &machines[i].machine;
		if (machine->elf_machine == elf_machine && machine->is_64_bit == is_64_bit &&
		    machine->is_big_endian == is_big_endian)
			return machine;
	}
	return NULL;
}

const char *machine_host_name(void)
{
	struct utsname system;

	uname(&system);
	return g_intern_string(system.machine);
}

bool machine_is_native(const Machine *machine, const char *host_name)
{
	return machine == machine_find(host_name);
}
