#include "inspect/elf_file.h"

#include <elf.h>
#include <stddef.h>

enum {
	DYNAMIC_ENTRY_LIMIT = 4096,
	SEARCH_PATH_BYTES = 16 * 1024,
	SEARCH_FOLDER_LIMIT = 1024,
};

/* The size of an <elf.h> struct, and one of its fields, in the file's class and byte order. */
#define SIZE(header, type) ((header)->is_64_bit ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define FIELD_OF(header, bytes, type, field)                                                                 \
	((header)->is_big_endian ? bytes_big : bytes_little)((bytes) + offsetof(type, field),                \
							     sizeof(((type *)NULL)->field))
#define FIELD(header, bytes, type, field)                                                                    \
	((header)->is_64_bit ? FIELD_OF(header, bytes, Elf64_##type, field)                                  \
			     : FIELD_OF(header, bytes, Elf32_##type, field))

typedef struct {
	uint32_t type;
	uint64_t offset, address, size;
} Segment;

bool elf_header_parse(const uint8_t *bytes, size_t size, ElfHeader *header, GError **error)
{
	if (size < sizeof(Elf32_Ehdr) || (bytes[EI_CLASS] == ELFCLASS64 && size < sizeof(Elf64_Ehdr)))
		return error_set(error, ERROR_INPUT, "the ELF header is cut short");
	if ((bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64) ||
	    (bytes[EI_DATA] != ELFDATA2LSB && bytes[EI_DATA] != ELFDATA2MSB))
		return error_set(error, ERROR_INPUT, "the ELF header has an unknown class or byte order");

	header->is_64_bit = bytes[EI_CLASS] == ELFCLASS64;
	header->is_big_endian = bytes[EI_DATA] == ELFDATA2MSB;
	header->os_abi = bytes[EI_OSABI];
	header->abi_version = bytes[EI_ABIVERSION];
	header->type = FIELD(header, bytes, Ehdr, e_type);
	header->machine = FIELD(header, bytes, Ehdr, e_machine);
	header->flags = FIELD(header, bytes, Ehdr, e_flags);
	header->segments_offset = FIELD(header, bytes, Ehdr, e_phoff);
	header->segment_count = FIELD(header, bytes, Ehdr, e_phnum);
	header->sections_offset = FIELD(header, bytes, Ehdr, e_shoff);
	header->section_count = header->sections_offset ? FIELD(header, bytes, Ehdr, e_shnum) : 0;
	header->names_index = FIELD(header, bytes, Ehdr, e_shstrndx);
	if ((header->sections_offset && FIELD(header, bytes, Ehdr, e_shentsize) != SIZE(header, Shdr)) ||
	    (header->segment_count && FIELD(header, bytes, Ehdr, e_phentsize) != SIZE(header, Phdr)))
		return error_set(error, ERROR_INPUT,
				 "the ELF header gives a wrong size for its tables' entries");
	return true;
}

bool elf_header_check(const ElfHeader *header, uint64_t file_size, GError **error)
{
	return (header->sections_offset <= file_size &&
		header->section_count <= (file_size - header->sections_offset) / SIZE(header, Shdr)) ||
	       error_set(error, ERROR_INPUT, "the ELF section table runs past the end");
}

static bool read_section_header(const ElfFile *elf, uint64_t index, uint8_t *bytes, GError **error)
{
	size_t size = SIZE(&elf->header, Shdr);

	return span_read(elf->span, elf->header.sections_offset + index * size, bytes, size,
			 "the ELF section table", error);
}

bool elf_has_symbols(const ElfHeader *header, Span span, bool *has_symbols, GError **error)
{
	const ElfFile elf = { *header, span };
	uint64_t count = header->sections_offset ? MAX(header->section_count, 1) : 0;
	uint8_t bytes[sizeof(Elf64_Shdr)];

	*has_symbols = false;
	if (count && header->sections_offset < ELF_HEADER_BYTES)
		return error_set(error, ERROR_INPUT, "the ELF section table lies within the header");
	for (uint64_t i = 0; i < count && !*has_symbols; i++) {
		if (!read_section_header(&elf, i, bytes, error))
			return false;
		uint64_t size = FIELD(header, bytes, Shdr, sh_size);
		if (i == 0 && header->section_count == 0)
			count = size;
		*has_symbols = FIELD(header, bytes, Shdr, sh_type) == SHT_SYMTAB && size > SIZE(header, Sym);
	}
	return true;
}

bool elf_file_open(ElfFile *elf, const ElfHeader *header, Span span, GError **error)
{
	uint8_t bytes[sizeof(Elf64_Shdr)];

	*elf = (ElfFile){ .header = *header, .span = span };
	if (!header->sections_offset)
		return true;

	/* Numbers too large for the file's header are in that of the first section. */
	if (!read_section_header(elf, 0, bytes, error))
		return false;
	if (header->section_count == 0)
		elf->header.section_count = FIELD(header, bytes, Shdr, sh_size);
	if (header->names_index == SHN_XINDEX)
		elf->header.names_index = FIELD(header, bytes, Shdr, sh_link);
	if (!elf_header_check(&elf->header, span.size, error))
		return false;
	if (elf->header.names_index == SHN_UNDEF) {
		elf->header.section_count = 0; /* nameless sections tell us nothing */
		return true;
	}
	if (elf->header.names_index >= elf->header.section_count)
		return error_set(error, ERROR_INPUT,
				 "the ELF header points to section names that do not exist");
	return read_section_header(elf, elf->header.names_index, bytes, error) &&
	       span_slice(span, FIELD(header, bytes, Shdr, sh_offset), FIELD(header, bytes, Shdr, sh_size),
			  &elf->names, "the table of section names", error);
}

bool elf_file_section(const ElfFile *elf, uint64_t index, ElfSection *section, GError **error)
{
	const ElfHeader *header = &elf->header;
	uint8_t bytes[sizeof(Elf64_Shdr)];

	if (!read_section_header(elf, index, bytes, error))
		return false;
	section->type = FIELD(header, bytes, Shdr, sh_type);
	section->offset = FIELD(header, bytes, Shdr, sh_offset);
	section->size = FIELD(header, bytes, Shdr, sh_size);
	return span_read_string(elf->names, FIELD(header, bytes, Shdr, sh_name), section->name,
				sizeof(section->name), "a section's name", error);
}

/* Finds the first segment of a type, and for PT_LOAD the one that holds `address`. Its size is 0 if there
 * is none. */
static bool find_segment(const ElfFile *elf, uint32_t type, uint64_t address, Segment *found, GError **error)
{
	const ElfHeader *header = &elf->header;
	size_t size = SIZE(header, Phdr);
	uint8_t bytes[sizeof(Elf64_Phdr)];

	for (uint64_t i = 0; i < header->segment_count; i++) {
		if (!span_read(elf->span, header->segments_offset + i * size, bytes, size,
			       "the ELF segment table", error))
			return false;
		*found = (Segment){ FIELD(header, bytes, Phdr, p_type), FIELD(header, bytes, Phdr, p_offset),
				    FIELD(header, bytes, Phdr, p_vaddr),
				    FIELD(header, bytes, Phdr, p_filesz) };
		if (found->type == type && (type != PT_LOAD || address - found->address < found->size))
			return true;
	}
	*found = (Segment){ 0 };
	return true;
}

/* Reads the tag and value of an entry. The tag is DT_NULL past the end. */
static bool read_dynamic_entry(const ElfFile *elf, Span dynamic, uint64_t index, uint64_t *tag,
			       uint64_t *value, GError **error)
{
	size_t size = SIZE(&elf->header, Dyn);
	uint8_t bytes[sizeof(Elf64_Dyn)] = { 0 };

	if (index < MIN(dynamic.size / size, DYNAMIC_ENTRY_LIMIT) &&
	    !span_read(dynamic, index * size, bytes, size, "the dynamic section", error))
		return false;
	*tag = FIELD(&elf->header, bytes, Dyn, d_tag);
	*value = FIELD(&elf->header, bytes, Dyn, d_un);
	return true;
}

static bool find_dynamic_strings(const ElfFile *elf, Span dynamic, Span *strings, GError **error)
{
	uint64_t tag = DT_NEEDED, address = 0;
	Segment load;

	for (uint64_t i = 0; tag != DT_NULL && tag != DT_STRTAB; i++)
		if (!read_dynamic_entry(elf, dynamic, i, &tag, &address, error))
			return false;
	*strings = (Span){ 0 };
	if (tag == DT_NULL)
		return true;
	if (!find_segment(elf, PT_LOAD, address, &load, error) ||
	    !span_slice(elf->span, load.offset, load.size, strings, "a loaded segment", error))
		return false;
	if (load.size)
		*strings = span_rest(*strings, address - load.address);
	return true;
}

static void add_search_path(GPtrArray *search_path, const char *text)
{
	g_auto(GStrv) folders = g_strsplit(text, ":", -1);

	for (char **folder = folders; *folder && search_path->len < SEARCH_FOLDER_LIMIT; folder++)
		g_ptr_array_add(search_path, g_strdup(*folder));
}

/* Both are empty in a file without a dynamic section. */
static bool find_dynamic(const ElfFile *elf, Span *dynamic, Span *strings, GError **error)
{
	Segment segment;

	*dynamic = *strings = (Span){ 0 };
	if (!find_segment(elf, PT_DYNAMIC, 0, &segment, error))
		return false;
	return segment.size == 0 ||
	       (span_slice(elf->span, segment.offset, segment.size, dynamic, "the dynamic section", error) &&
		find_dynamic_strings(elf, *dynamic, strings, error));
}

bool elf_file_soname(const ElfFile *elf, char **soname, GError **error)
{
	char text[NAME_MAX + 1];
	uint64_t tag = DT_NEEDED, value;
	Span dynamic, strings;

	*soname = NULL;
	if (!find_dynamic(elf, &dynamic, &strings, error))
		return false;
	for (uint64_t i = 0; tag != DT_NULL && tag != DT_SONAME; i++)
		if (!read_dynamic_entry(elf, dynamic, i, &tag, &value, error))
			return false;
	if (tag == DT_NULL)
		return true;
	if (!span_read_string(strings, value, text, sizeof(text), "the soname", error))
		return false;
	*soname = g_strdup(text);
	return true;
}

bool elf_file_dynamic(const ElfFile *elf, GPtrArray *needed, GPtrArray *search_path, GError **error)
{
	char text[SEARCH_PATH_BYTES];
	uint64_t tag = DT_NEEDED, value;
	Span dynamic, strings;

	if (!find_dynamic(elf, &dynamic, &strings, error))
		return false;
	for (uint64_t i = 0; tag != DT_NULL; i++) {
		if (!read_dynamic_entry(elf, dynamic, i, &tag, &value, error))
			return false;
		if (tag != DT_NEEDED && tag != DT_RPATH && tag != DT_RUNPATH)
			continue;
		if (!span_read_string(strings, value, text, tag == DT_NEEDED ? NAME_MAX + 1 : sizeof(text),
				      "a string of the dynamic section", error))
			return false;
		if (tag == DT_NEEDED)
			g_ptr_array_add(needed, g_strdup(text));
		else if (search_path->len < SEARCH_FOLDER_LIMIT)
			add_search_path(search_path, text);
	}
	return true;
}
