/* Processor architectures, as the kernel, ELF and qemu name them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
	const char *name; /* uname -m */
	const char *qemu; /* qemu-NAME-static */
	uint16_t elf_machine;
	bool is_64_bit;
	bool is_big_endian;
} Machine;

/* By uname's name or a distribution's (loong64, arm64). NULL if unknown. */
const Machine *machine_find(const char *name);

/* By an ELF file's e_machine, class and byte order. NULL if unknown. */
const Machine *machine_from_elf(uint16_t elf_machine, bool is_64_bit, bool is_big_endian);

/* This machine's uname -m. */
const char *machine_host_name(void);

/* Whether a host of that name runs the machine's programs without an emulator. */
bool machine_is_native(const Machine *machine, const char *host_name);
