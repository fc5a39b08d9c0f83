/* ELF files of any class and byte order, read in place. (libelf wants a whole file or image, and holds
 * every section header in memory.) */
#pragma once

#include "inspect/span.h"

enum {
	ELF_HEADER_BYTES = 64
};

typedef struct {
	bool is_64_bit, is_big_endian;
	uint8_t os_abi, abi_version;
	uint16_t type, machine;
	uint32_t flags;
	uint64_t segments_offset, segment_count;
	uint64_t sections_offset, section_count;
	uint32_t names_index;
} ElfHeader;

typedef struct {
	ElfHeader header;
	Span span;
	Span names; /* of the sections */
} ElfFile;

typedef struct {
	char name[160]; /* cut to fit */
	uint32_t type;
	uint64_t offset, size;
} ElfSection;

/* Reads the first `size` bytes of a file. */
bool elf_header_parse(const uint8_t *bytes, size_t size, ElfHeader *header, GError **error);

/* Checks that the table of sections lies within a file of that size. */
bool elf_header_check(const ElfHeader *header, uint64_t file_size, GError **error);

/* Whether the file has a .symtab with any symbol. It reads only forwards, from behind the ELF header. */
bool elf_has_symbols(const ElfHeader *header, Span span, bool *has_symbols, GError **error);

bool elf_file_open(ElfFile *elf, const ElfHeader *header, Span span, GError **error);

bool elf_file_section(const ElfFile *elf, uint64_t index, ElfSection *section, GError **error);

/* `*soname` is a new string, or NULL if the file names none. */
bool elf_file_soname(const ElfFile *elf, char **soname, GError **error);

/* Appends the needed libraries, and the folders of RPATH and RUNPATH, as new strings. */
bool elf_file_dynamic(const ElfFile *elf, GPtrArray *needed, GPtrArray *search_path, GError **error);
