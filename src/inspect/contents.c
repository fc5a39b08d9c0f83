#include "inspect/contents.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "inspect/formats.h"

enum {
	CODE_SET_LIMIT = 256,
	/* What a file's compressed bundles may expand to: this, and so many times the file's size. */
	INFLATION_ALLOWANCE = 256 << 20,
	INFLATION_RATIO = 500,
};

typedef bool FormatReader(Contents *contents, Span span, GError **error);

typedef struct {
	const char *magic;
	FormatReader *read;
	const char *opaque; /* for a format without a reader: what it is */
} Format;

bool bytes_start_with(const uint8_t *bytes, size_t size, const char *magic)
{
	return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool read_elf(Contents *contents, Span span, GError **error)
{
	uint8_t bytes[ELF_HEADER_BYTES];
	size_t size = MIN(span.size, sizeof(bytes));
	ElfHeader header;

	if (!span_read(span, 0, bytes, size, "the ELF header", error) ||
	    !elf_header_parse(bytes, size, &header, error))
		return false;
	if (header.machine == EM_CUDA)
		return cubin_read(contents, &header, span, error);
	return (header.machine == EM_AMDGPU ? code_object_read : host_elf_read)(contents, &header, span,
										error);
}

static bool read_bundles(Contents *contents, Span span, GError **error)
{
	return offload_bundles_read(contents, span, true, error);
}

static bool read_offload_binaries(Contents *contents, Span span, GError **error)
{
	return offload_binaries_read(contents, span, true, error);
}

static bool read_fatbins(Contents *contents, Span span, GError **error)
{
	return fatbins_read(contents, span, true, error);
}

/* Most SPIR-V files are graphics shaders. The generator's version is 0xffff in AMD's flavour alone. */
static bool read_spirv(Contents *contents, Span span, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	uint8_t generator_version[2];

	if (!span_read(span, 8, generator_version, sizeof(generator_version), "the SPIR-V header", error))
		return false;
	target_set_add(targets, TARGET_SPIRV);
	return bytes_little(generator_version, 2) != 0xffff ||
	       contents_add_offload_bundle(contents, targets, true, error);
}

static bool visit_member(void *contents, Span member, const char *name, GError **error)
{
	return contents_read_member(contents, member, name, error);
}

static bool read_static_library(Contents *contents, Span span, GError **error)
{
	if (!contents->member)
		return ar_each(span, visit_member, contents, error);
	contents_note(contents, FINDING_UNINSPECTED, "an archive within an archive cannot be inspected");
	return true;
}

static const Format formats[] = {
	{ ELF_MAGIC, read_elf },
	{ OFFLOAD_BUNDLE_MAGIC, read_bundles },
	{ COMPRESSED_BUNDLE_MAGIC, read_bundles },
	{ OFFLOAD_BINARY_MAGIC, read_offload_binaries },
	{ FATBIN_MAGIC, read_fatbins },
	{ SPIRV_MAGIC, read_spirv },
	{ AR_MAGIC, read_static_library },
	{ "!<thin>\n", NULL, "a thin archive, whose members are elsewhere," },
	{ BITCODE_MAGIC, NULL, "LLVM bitcode, such as -flto leaves," },
	{ WRAPPED_BITCODE_MAGIC, NULL, "LLVM bitcode" },
	{ "KPAK", NULL, "a kpack archive" },
};

static const Format *find_format(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (bytes_start_with(bytes, size, formats[i].magic))
			return &formats[i];
	/* A bundle that is cut short within its magic is still one. */
	return bytes_start_with(bytes, size, "__CLANG_") && memcmp(bytes, OFFLOAD_BUNDLE_MAGIC, size) == 0
		       ? &formats[1]
		       : NULL;
}

bool contents_is_known(const uint8_t *first_bytes, size_t size)
{
	return find_format(first_bytes, MIN(size, CONTENTS_MAGIC_BYTES)) != NULL;
}

static bool read_by_format(Contents *contents, Span span, GError **error)
{
	uint8_t magic[CONTENTS_MAGIC_BYTES];
	size_t size = MIN(span.size, sizeof(magic));

	if (!span_read(span, 0, magic, size, "the file", error))
		return false;
	const Format *format = find_format(magic, size);
	if (format && format->opaque)
		contents_note(contents, FINDING_UNINSPECTED, "%s cannot be inspected", format->opaque);
	return !format || !format->read || format->read(contents, span, error);
}

bool contents_read_member(Contents *contents, Span member, const char *name, GError **error)
{
	g_autoptr(GError) fault = NULL;

	contents->member = name;
	if (!read_by_format(contents, member, &fault) && error_is(fault, ERROR_INPUT)) {
		contents_note(contents, FINDING_DAMAGED, "%s", fault->message);
		g_clear_error(&fault);
	}
	contents->member = NULL;
	if (!fault)
		return true;
	g_propagate_error(error, g_steal_pointer(&fault));
	return false;
}

bool contents_read(Contents *contents, Span file, GError **error)
{
	contents->inflation_left = INFLATION_ALLOWANCE + INFLATION_RATIO * MIN(file.size, UINT64_C(1) << 40);
	return contents_read_member(contents, file, NULL, error);
}

void contents_note(Contents *contents, FindingKind kind, const char *format, ...)
{
	va_list arguments;

	if (contents->findings[kind])
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	contents->findings[kind] =
		contents->member ? g_strdup_printf("member %s: %s", contents->member, text) : g_strdup(text);
}

GPtrArray *contents_new_targets(void)
{
	/* Room is reserved so that an empty set is a vector too. */
	return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

static bool is_one_processor(const char *const *ids)
{
	size_t length = ids[0] ? strcspn(ids[0], ":") : 0;

	for (const char *const *id = ids; *id; id++)
		if (strcspn(*id, ":") != length || strncmp(*id, ids[0], length) != 0)
			return false;
	return length > 0;
}

bool contents_add_offload_bundle(Contents *contents, const GPtrArray *targets, bool stands_alone,
				 GError **error)
{
	const char *const *ids = (const char *const *)targets->pdata;
	bool is_loose = stands_alone && is_one_processor(ids);

	for (guint i = 0; i < contents->code->len; i++) {
		CodeSet *set = contents->code->pdata[i];
		if (set->is_loose == is_loose && g_strv_equal((const char *const *)set->targets, ids)) {
			set->bundles++;
			return true;
		}
	}
	if (contents->code->len == CODE_SET_LIMIT)
		return error_set(error, ERROR_INPUT,
				 "its bundles have more than %d different lists of targets", CODE_SET_LIMIT);
	CodeSet set = { g_strdupv((char **)ids), 1, is_loose, g_strdup(contents->member) };
	g_ptr_array_add(contents->code, g_memdup2(&set, sizeof(set)));
	return true;
}

void contents_add_image(Contents *contents, Span image, const GPtrArray *targets, bool stands_alone)
{
	char **ids = (char **)targets->pdata;
	bool is_loose = stands_alone && is_one_processor((const char *const *)ids);

	if (contents->keeps_images && *ids && !contents->is_unlinked)
		g_array_append_val(contents->images,
				   ((CodeImage){ image.start, image.size, g_strdupv(ids), is_loose }));
}

static void image_clear(void *image)
{
	g_strfreev(((CodeImage *)image)->targets);
}

static void code_set_free(void *data)
{
	CodeSet *set = data;

	g_strfreev(set->targets);
	g_free(set->member);
	g_free(set);
}

Contents *contents_new(const Machine *machine)
{
	Contents *contents = g_new0(Contents, 1);

	contents->machine = machine;

	contents->code = g_ptr_array_new_with_free_func(code_set_free);
	contents->images = g_array_new(FALSE, FALSE, sizeof(CodeImage));
	g_array_set_clear_func(contents->images, image_clear);
	contents->needed = g_ptr_array_new_with_free_func(g_free);
	contents->search_path = g_ptr_array_new_with_free_func(g_free);
	return contents;
}

void contents_free(Contents *contents)
{
	g_ptr_array_unref(contents->code);
	g_array_unref(contents->images);
	g_ptr_array_unref(contents->needed);
	g_ptr_array_unref(contents->search_path);
	for (FindingKind kind = 0; kind < FINDING_KINDS; kind++)
		g_free(contents->findings[kind]);
	g_free(contents);
}

bool containers_read(Contents *contents, Span span, bool stands_alone, ContainerReader *read,
		     const char *kind, GError **error)
{
	uint64_t offset = 0, size = 0;

	for (uint64_t number = 1; span_skip_zeros(span, &offset, error); number++, offset += size) {
		if (offset == span.size)
			return number > 1 ||
			       error_set(error, ERROR_INPUT, "its section of GPU code is blank");
		if (!read(contents, span_rest(span, offset), stands_alone, &size, error)) {
			g_prefix_error(error, "%s %" PRIu64 ": ", kind, number);
			return false;
		}
	}
	return false;
}
