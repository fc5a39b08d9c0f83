/* NVIDIA's fat binaries and cubins. NVIDIA does not document them; this is what nvcc 13 writes. */
#include <elf.h>
#include <string.h>
#include <zstd.h>

#include "inspect/cuda_target.h"
#include "inspect/formats.h"

enum {
	HEADER_BYTES = 16,
	ENTRY_BYTES = 64,
	SHORTEST_ENTRY_BYTES = 48, /* of old releases, which did not compress */
	KIND_PTX = 1,
	KIND_CUBIN = 2,
	KIND_LTO = 8,
	FLAG_LZ4 = 0x2000,
	FLAG_ZSTD = 0x8000,
	FLAG_COMPRESSED = 0xf000,
	FLAG_THIS_GPU = 0x100000,
	FLAG_FAMILY = 0x200000,
	/* A cubin without code is far smaller. */
	STUB_LIMIT = 16 * 1024,
	/* From this version of the ELF ABI on, e_flags has the processor in its second byte. */
	ABI_WIDE_FLAGS = 8,
	OLD_FLAG_THIS_GPU = 0x800,
	COMPAT_LIMIT = 256,
	COMPAT_SIZED = 4,
	COMPAT_THIS_GPU = 9,
};

typedef struct {
	GPtrArray *targets;
	bool has_cubin, has_text, has_lto;
} Fatbin;

static bool add_target(GPtrArray *targets, const CudaTarget *target, GError **error)
{
	g_autofree char *id = cuda_target_format(target);

	if (target_vendor(id) != VENDOR_NVIDIA)
		return error_set(error, ERROR_INPUT, "it claims code for %s", id);
	target_set_add(targets, id);
	return targets->len <= TARGET_LIST_LIMIT ||
	       error_set(error, ERROR_INPUT, "it has more than %d targets", TARGET_LIST_LIMIT);
}

/* The first section whose name starts so. Its size is 0 if there is none. */
static bool find_section(const ElfHeader *header, Span span, const char *start, ElfSection *section,
			 GError **error)
{
	ElfFile elf;

	if (!elf_file_open(&elf, header, span, error))
		return false;
	for (uint64_t i = 0; i < elf.header.section_count; i++) {
		if (!elf_file_section(&elf, i, section, error))
			return false;
		if (g_str_has_prefix(section->name, start))
			return true;
	}
	section->size = 0;
	return true;
}

/* In .nv.compat a record is a form, an attribute and two bytes, which are its value or the size of that. */
static bool read_suffix(const ElfHeader *header, Span span, char *suffix, GError **error)
{
	uint8_t records[COMPAT_LIMIT];
	ElfSection section;

	if (!find_section(header, span, ".nv.compat", &section, error))
		return false;
	size_t size = MIN(section.size, sizeof(records));
	if (size && !span_read(span, section.offset, records, size, section.name, error))
		return false;
	for (size_t at = 0; at + 4 <= size;
	     at += 4 + (records[at] == COMPAT_SIZED ? bytes_little(records + at + 2, 2) : 0))
		if (records[at + 1] == COMPAT_THIS_GPU && records[at + 2])
			*suffix = 'a';
	return true;
}

bool cubin_read(Contents *contents, const ElfHeader *header, Span span, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	CudaTarget target = { false, header->flags >> 8 & 0xff };

	if (header->abi_version < ABI_WIDE_FLAGS)
		target = (CudaTarget){ false, header->flags & 0xff,
				       header->flags & OLD_FLAG_THIS_GPU ? 'a' : '\0' };
	return read_suffix(header, span, &target.suffix, error) && add_target(targets, &target, error) &&
	       contents_add_offload_bundle(contents, targets, true, error);
}

static size_t lz4_length(size_t length, const uint8_t **at, const uint8_t *end)
{
	for (bool goes_on = length == 15; goes_on && *at < end; (*at)++) {
		length += **at;
		goes_on = **at == 255;
	}
	return length;
}

/* A bare LZ4 block, which libarchive does not take. Returns how much it has filled. */
static size_t lz4_expand(uint8_t *into, size_t room, const uint8_t *at, size_t size)
{
	const uint8_t *end = at + size;
	size_t filled = 0;

	while (at < end) {
		uint8_t token = *at++;
		size_t length = lz4_length(token >> 4, &at, end);
		if (length > room - filled || length > (size_t)(end - at))
			break;
		memcpy(into + filled, at, length);
		filled += length;
		at += length;
		if (end - at < 2)
			break;
		size_t distance = bytes_little(at, 2);
		at += 2;
		length = lz4_length(token & 15, &at, end) + 4;
		if (distance == 0 || distance > filled || length > room - filled)
			break;
		for (; length > 0; length--, filled++)
			into[filled] = into[filled - distance];
	}
	return filled;
}

static bool find_text(Span cubin, bool *has_text, GError **error)
{
	uint8_t bytes[ELF_HEADER_BYTES];
	ElfSection section;
	ElfHeader header;

	if (!span_read(cubin, 0, bytes, sizeof(bytes), "a cubin", error) ||
	    !elf_header_parse(bytes, sizeof(bytes), &header, error) ||
	    !find_section(&header, cubin, ".text", &section, error))
		return false;
	*has_text = section.size > 0;
	return true;
}

/* What is large, or packed in a way that we do not know, is taken to have instructions. */
static bool look_for_text(const uint8_t *entry, Span code, bool *has_text, GError **error)
{
	uint64_t packing = bytes_little(entry + 40, 8) & FLAG_COMPRESSED;
	uint64_t packed_size = bytes_little(entry + 16, 4),
		 size = packing ? bytes_little(entry + 56, 8) : code.size;
	uint8_t packed[STUB_LIMIT], plain[STUB_LIMIT];
	MemorySource memory;

	*has_text = true;
	if (size > STUB_LIMIT || packed_size > STUB_LIMIT ||
	    (packing && packing != FLAG_LZ4 && packing != FLAG_ZSTD))
		return true;
	if (!packing)
		return find_text(code, has_text, error);
	if (!span_read(code, 0, packed, packed_size, "a compressed cubin", error))
		return false;
	if ((packing == FLAG_LZ4 ? lz4_expand(plain, size, packed, packed_size)
				 : ZSTD_decompress(plain, size, packed, packed_size)) != size)
		return error_set(error, ERROR_INPUT, "a compressed cubin is corrupt");
	return find_text(span_of_memory(&memory, plain, size), has_text, error);
}

/* An entry's header names the target, so its code need not be unpacked. */
static bool read_entry(Fatbin *fatbin, Span entries, uint64_t *offset, GError **error)
{
	uint8_t entry[ENTRY_BYTES] = { 0 };
	Span code;

	if (!span_read(entries, *offset, entry, SHORTEST_ENTRY_BYTES, "an entry", error))
		return false;
	uint64_t kind = bytes_little(entry, 2), header_size = bytes_little(entry + 4, 4),
		 flags = bytes_little(entry + 40, 8);
	if (header_size < SHORTEST_ENTRY_BYTES)
		return error_set(error, ERROR_INPUT, "an entry claims to be smaller than its own header");
	if (!span_read(entries, *offset, entry, MIN(header_size, sizeof(entry)), "an entry", error) ||
	    !span_slice(entries, *offset + header_size, bytes_little(entry + 8, 8), &code, "an entry's code",
			error))
		return false;
	*offset += header_size + code.size;
	fatbin->has_lto |= kind == KIND_LTO;
	fatbin->has_cubin |= kind == KIND_CUBIN;
	if (kind != KIND_PTX && kind != KIND_CUBIN)
		return true;
	if (code.size == 0)
		return error_set(error, ERROR_INPUT, "an entry is empty");
	CudaTarget target = { kind == KIND_PTX, bytes_little(entry + 28, 4),
			      flags & FLAG_THIS_GPU ? 'a'
			      : flags & FLAG_FAMILY ? 'f'
						    : '\0' };
	return add_target(fatbin->targets, &target, error) &&
	       (kind == KIND_PTX || fatbin->has_text || look_for_text(entry, code, &fatbin->has_text, error));
}

static bool read_one(Contents *contents, Span span, bool stands_alone, uint64_t *size, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	Fatbin fatbin = { targets };
	uint8_t header[HEADER_BYTES];
	Span entries;

	if (!span_read(span, 0, header, sizeof(header), "the header", error))
		return false;
	uint64_t header_size = bytes_little(header + 6, 2);
	if (!bytes_start_with(header, sizeof(header), FATBIN_MAGIC) || header_size < sizeof(header))
		return error_set(error, ERROR_INPUT, "its data is not a fat binary");
	if (!span_slice(span, header_size, bytes_little(header + 8, 8), &entries, "its data", error))
		return false;
	*size = header_size + entries.size;
	for (uint64_t offset = 0; offset < entries.size;)
		if (!read_entry(&fatbin, entries, &offset, error))
			return false;
	if (fatbin.has_lto && targets->len == 0)
		contents_note(contents, FINDING_UNINSPECTED,
			      "code that awaits nvcc's link-time optimisation cannot be inspected");
	/* When nvcc links, it adds cubins without instructions, for its default GPU if it is told of none. */
	return targets->len == 0 || (fatbin.has_cubin && !fatbin.has_text) ||
	       contents_add_offload_bundle(contents, targets, stands_alone, error);
}

bool fatbins_read(Contents *contents, Span span, bool stands_alone, GError **error)
{
	return containers_read(contents, span, stands_alone, read_one, "fat binary", error);
}
