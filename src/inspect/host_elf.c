/* A CPU's ELF file: its machine, the sections that carry GPU code, and what it links to. Only sections are
 * looked at: compilers and runtimes have the formats' magics among their strings. */
#include <elf.h>
#include <string.h>

#include "inspect/formats.h"

enum {
	SECTION_LLVM_OFFLOADING = 0x6fff4c0b,
	MACHINE_INTEL_GPU = 205,
};

typedef struct {
	Contents *contents;
	ElfFile elf;
	GPtrArray *relocatable; /* targets of -fgpu-rdc code, which has a section for each */
	uint64_t bytes_left;	/* sections that overlap could have us read the same bytes without end */
	bool code_is_absent, is_debug_file, is_kpack_split;
} Reader;

/* Code for a GPU or for the kernel's BPF, and data in ELF's clothing such as Guile's, suits every CPU. */
static bool is_for_a_cpu(const ElfHeader *header)
{
	return header->machine != EM_NONE && header->machine != MACHINE_INTEL_GPU &&
	       header->machine != EM_BPF;
}

static void check_machine(Contents *contents, const ElfHeader *header)
{
	const Machine *wanted = contents->machine;
	const Machine *found = machine_from_elf(header->machine, header->is_64_bit, header->is_big_endian);

	if (!wanted || found == wanted || !is_for_a_cpu(header))
		return;
	if (found)
		contents_note(contents, FINDING_WRONG_MACHINE, "built for %s, not for %s", found->name,
			      wanted->name);
	else
		contents_note(contents, FINDING_WRONG_MACHINE, "built for %d-bit ELF machine %u, not for %s",
			      header->is_64_bit ? 64 : 32, header->machine, wanted->name);
}

static bool read_section(Reader *reader, const ElfSection *section, GError **error)
{
	bool is_fat_binary = g_str_equal(section->name, ".hip_fatbin");
	bool is_relocatable = g_str_has_prefix(section->name, OFFLOAD_BUNDLE_MAGIC);
	/* A linked file keeps its relocatable code too, which nothing loads. */
	bool is_nvidias = g_str_equal(section->name, ".nv_fatbin") ||
			  (reader->elf.header.type == ET_REL && g_str_equal(section->name, "__nv_relfatbin"));
	bool has_data = section->type != SHT_NOBITS;
	Span data;

	if (g_str_equal(section->name, ".rocm_kpack_ref") && has_data)
		reader->is_kpack_split = true;
	if ((g_str_equal(section->name, ".text") || g_str_equal(section->name, ".dynamic")) && !has_data)
		reader->is_debug_file = true;
	if (!is_fat_binary && !is_relocatable && !is_nvidias && section->type != SECTION_LLVM_OFFLOADING &&
	    !g_str_equal(section->name, ".llvm.offloading"))
		return true;
	if (!has_data || section->size == 0) {
		reader->code_is_absent = true;
		return true;
	}
	if (!span_slice(reader->elf.span, section->offset, section->size, &data, section->name, error))
		return false;
	if (data.size > reader->bytes_left)
		return error_set(error, ERROR_INPUT, "its sections of GPU code overlap");
	reader->bytes_left -= data.size;
	if (is_relocatable)
		return labelled_code_read(reader->contents, section->name + strlen(OFFLOAD_BUNDLE_MAGIC),
					  data, reader->relocatable, error);
	if (is_nvidias)
		return fatbins_read(reader->contents, data, false, error);
	return (is_fat_binary ? offload_bundles_read : offload_binaries_read)(reader->contents, data, false,
									      error);
}

static bool needs_hip(const Contents *contents)
{
	for (guint i = 0; i < contents->needed->len; i++)
		if (g_str_has_prefix(contents->needed->pdata[i], "libamdhip64.so"))
			return true;
	return false;
}

static void note_unseen_code(const Reader *reader)
{
	Contents *contents = reader->contents;

	if (reader->is_kpack_split)
		contents_note(contents, FINDING_UNINSPECTED,
			      "split by kpack: its GPU code is in a .kpack archive and cannot be inspected");
	else if (reader->code_is_absent && reader->is_debug_file)
		contents_note(contents, FINDING_DEBUG_FILE, "a split debug file, which holds no code");
	else if (reader->code_is_absent)
		contents_note(contents, FINDING_UNINSPECTED,
			      "its GPU code was taken out of its section and cannot be inspected");
	else if (reader->elf.header.section_count == 0 && needs_hip(contents))
		contents_note(contents, FINDING_UNINSPECTED,
			      "it uses HIP, but without a section table it cannot be inspected");
}

bool host_elf_read(Contents *contents, const ElfHeader *header, Span span, GError **error)
{
	g_autoptr(GPtrArray) relocatable = contents_new_targets();
	Reader reader = { .contents = contents, .relocatable = relocatable, .bytes_left = span.size };
	ElfSection section;

	check_machine(contents, header);
	if (!elf_file_open(&reader.elf, header, span, error))
		return false;
	for (uint64_t i = 0; i < reader.elf.header.section_count; i++)
		if (!elf_file_section(&reader.elf, i, &section, error) ||
		    !read_section(&reader, &section, error))
			return false;
	if (relocatable->len && !contents_add_offload_bundle(contents, relocatable, false, error))
		return false;
	if (!reader.is_debug_file && !contents->member && is_for_a_cpu(header) &&
	    !elf_file_dynamic(&reader.elf, contents->needed, contents->search_path, error))
		return false;
	note_unseen_code(&reader);
	return true;
}
