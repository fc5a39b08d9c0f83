/* AMD's GPU code: what it says of itself, and whether its label agrees. */
#include <elf.h>
#include <string.h>

#include "inspect/formats.h"
#include "inspect/processor.h"

enum {
	OS_ABI_HSA = 64,
	/* e_ident's ABI version is the code object's version less two. */
	ABI_V2 = 0,
	ABI_V3 = 1,
	GENERIC_VERSION_SHIFT = 24,
};

/* Returns NULL, and a name made of the number, for a processor that is newer than our table. */
static const Processor *decode_flags(const ElfHeader *header, Target *target)
{
	static const FeatureMode modes[] = { FEATURE_ANY, FEATURE_ANY, FEATURE_OFF, FEATURE_ON };
	const Processor *processor = processor_from_number(header->flags & 0xff);

	if (processor)
		g_strlcpy(target->processor, processor->name, sizeof(target->processor));
	else
		g_snprintf(target->processor, sizeof(target->processor), "unknown-0x%02x",
			   header->flags & 0xff);
	if (header->abi_version == ABI_V3) {
		target->features[FEATURE_XNACK] = header->flags & 0x100 ? FEATURE_ON : FEATURE_OFF;
		target->features[FEATURE_SRAMECC] = header->flags & 0x200 ? FEATURE_ON : FEATURE_OFF;
	} else {
		target->features[FEATURE_XNACK] = modes[header->flags >> 8 & 3];
		target->features[FEATURE_SRAMECC] = modes[header->flags >> 10 & 3];
	}
	for (Feature feature = 0; processor && feature < FEATURE_COUNT; feature++)
		if (!processor_has(processor, feature))
			target->features[feature] = FEATURE_ANY;
	return processor;
}

/* Notes what no runtime of today loads. */
static bool is_loadable(Contents *contents, const ElfHeader *header)
{
	const Processor *processor = processor_from_number(header->flags & 0xff);

	if (header->abi_version == ABI_V2) {
		contents_note(contents, FINDING_UNINSPECTED,
			      "code object version 2 is obsolete and cannot be inspected");
		return false;
	}
	if (processor && g_str_has_suffix(processor->name, "-generic") &&
	    header->flags >> GENERIC_VERSION_SHIFT == 0) {
		contents_note(contents, FINDING_DAMAGED,
			      "its %s code has no generic version, so no GPU loads it", processor->name);
		return false;
	}
	return true;
}

/* ROCr finds kernels by .symtab, not by .dynsym, so code that has lost it loads without any. */
static bool check_symbols(Contents *contents, const ElfHeader *header, Span span, const char *processor,
			  GError **error)
{
	bool has_symbols = true;

	if (header->machine == EM_AMDGPU && header->type == ET_DYN &&
	    !elf_has_symbols(header, span, &has_symbols, error))
		return false;
	if (!has_symbols)
		contents_note(contents, FINDING_STRIPPED,
			      "its code for %s was stripped of the symbol table, by which the runtime finds "
			      "kernels",
			      processor);
	return true;
}

static void add_target(GPtrArray *targets, const Target *target)
{
	g_autofree char *id = target_format(target);

	target_set_add(targets, id);
}

bool code_object_read(Contents *contents, const ElfHeader *header, Span span, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	ElfSection section;
	Target target;
	ElfFile elf;

	/* Mesa's and PAL's shaders are not HIP's. */
	if (header->os_abi != OS_ABI_HSA || !is_loadable(contents, header))
		return true;
	if (!elf_file_open(&elf, header, span, error))
		return false;
	for (uint64_t i = 0; i < elf.header.section_count; i++) {
		if (!elf_file_section(&elf, i, &section, error))
			return false;
		if (section.type == SHT_NOBITS && g_str_equal(section.name, ".text")) {
			contents_note(contents, FINDING_DEBUG_FILE,
				      "a split debug file, which holds no code");
			return true;
		}
	}
	decode_flags(header, &target);
	add_target(targets, &target);
	contents->is_unlinked = header->type != ET_DYN;
	contents_add_image(contents, span, targets, true);
	return check_symbols(contents, header, span, target.processor, error) &&
	       contents_add_offload_bundle(contents, targets, true, error);
}

/* The runtime picks by the label and then loads by the flags, so a feature that either names is binding.
 * Tensile's labels name none. Version 3 cannot say "any", so its features are no evidence. */
static bool merge_flags(const ElfHeader *header, const Target *flags, Target *label)
{
	if (!g_str_equal(flags->processor, label->processor))
		return false;
	for (Feature feature = 0; header->abi_version != ABI_V3 && feature < FEATURE_COUNT; feature++) {
		if (label->features[feature] == FEATURE_ANY)
			label->features[feature] = flags->features[feature];
		else if (flags->features[feature] != FEATURE_ANY &&
			 flags->features[feature] != label->features[feature])
			return false;
	}
	return true;
}

static void add_labelled_elf(Contents *contents, const char *id, const ElfHeader *header, Target *label,
			     GPtrArray *targets)
{
	Target flags;

	if (header->machine != EM_AMDGPU) {
		contents_note(contents, FINDING_MISLABELLED, "the entry labelled %s is not AMD GPU code", id);
		return;
	}
	if (!is_loadable(contents, header))
		return;
	if (!decode_flags(header, &flags))
		g_strlcpy(flags.processor, label->processor, sizeof(flags.processor));
	if (merge_flags(header, &flags, label)) {
		add_target(targets, label);
		return;
	}
	g_autofree char *actual = target_format(&flags);
	contents_note(contents, FINDING_MISLABELLED, "the entry labelled %s holds code for %s", id, actual);
	target_set_add(targets, actual);
}

/* Triples are spelled in several ways and target IDs have dashes of their own, so look for the ID itself. */
static const char *find_target_id(const char *label)
{
	return g_str_has_suffix(label, TARGET_SPIRV) ? TARGET_SPIRV : strstr(label, "gfx");
}

bool labelled_code_read(Contents *contents, const char *label, Span code, GPtrArray *targets, GError **error)
{
	const char *id = find_target_id(label);
	uint8_t bytes[ELF_HEADER_BYTES];
	size_t size = MIN(code.size, sizeof(bytes));
	ElfHeader header;
	Target target;

	if (g_str_has_prefix(label, "host-") ||
	    !(id || g_str_has_prefix(label, "hip") || strstr(label, "amdg") || strstr(label, "spirv")))
		return true;
	if (!id || !target_parse(id, &target, NULL)) {
		contents_note(contents, FINDING_UNINSPECTED,
			      "the entry '%s' names no GPU target that we know", label);
		return true;
	}
	if (targets->len >= TARGET_LIST_LIMIT)
		return error_set(error, ERROR_INPUT, "it has more than %d targets", TARGET_LIST_LIMIT);
	if (!span_read(code, 0, bytes, size, "GPU code", error))
		return false;

	bool is_bitcode = bytes_start_with(bytes, size, BITCODE_MAGIC) ||
			  bytes_start_with(bytes, size, WRAPPED_BITCODE_MAGIC);
	if (bytes_start_with(bytes, size, ELF_MAGIC)) {
		if (!elf_header_parse(bytes, size, &header, error) ||
		    !elf_header_check(&header, code.size, error) ||
		    !check_symbols(contents, &header, code, target.processor, error)) {
			g_prefix_error(error, "the code for %s: ", id);
			return false;
		}
		add_labelled_elf(contents, id, &header, &target, targets);
		contents->is_unlinked |= header.type != ET_DYN;
	} else if (is_bitcode ||
		   (bytes_start_with(bytes, size, SPIRV_MAGIC) && g_str_equal(id, TARGET_SPIRV))) {
		add_target(targets, &target);
		contents->is_unlinked |= is_bitcode;
	} else {
		contents_note(contents, FINDING_MISLABELLED, "the entry labelled %s %s", id,
			      size ? "holds no code for it" : "is empty");
	}
	return true;
}
