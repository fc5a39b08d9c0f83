/* Clang's offload bundles, plain and compressed. */
#include <inttypes.h>

#include "inspect/formats.h"
#include "inspect/inflater.h"

enum {
	MAGIC_BYTES = sizeof(OFFLOAD_BUNDLE_MAGIC) - 1,
	HEADER_BYTES = MAGIC_BYTES + 8,
	ENTRY_HEADER_BYTES = 24,
	ENTRY_LIMIT = 1024,
	LONGEST_LABEL = 255,
	/* More padding than this after the bundle in a compressed stream is there to waste our time. */
	PADDING_LIMIT = 1 << 20,
};

typedef struct {
	Span code;
	char label[LONGEST_LABEL + 1];
} Entry;

/* Where a version's header keeps its sizes. Version 1 has no total: it ends where its stream does. */
static const struct {
	size_t header_bytes, size_bytes, total_offset, raw_offset;
} compressed_layouts[] = {
	[1] = { 20, 4, 0, 8 },
	[2] = { 24, 4, 8, 12 },
	[3] = { 32, 8, 8, 16 },
};

static bool read_entry(Span bundle, uint64_t *offset, Entry *entry, GError **error)
{
	uint8_t header[ENTRY_HEADER_BYTES];

	if (!span_read(bundle, *offset, header, sizeof(header), "the table of entries", error))
		return false;
	uint64_t length = bytes_little(header + 16, 8);
	if (length == 0 || length > LONGEST_LABEL)
		return error_set(error, ERROR_INPUT, "an entry claims a label of %" PRIu64 " bytes", length);
	if (!span_read(bundle, *offset + sizeof(header), entry->label, length, "an entry's label", error))
		return false;
	entry->label[length] = '\0';
	*offset += sizeof(header) + length;

	/* An empty entry, such as the host's, may point anywhere. */
	uint64_t size = bytes_little(header + 8, 8);
	return span_slice(bundle, size ? bytes_little(header, 8) : 0, size, &entry->code, entry->label,
			  error);
}

static int compare_entries(const void *a, const void *b)
{
	uint64_t first = ((const Entry *)a)->code.start, second = ((const Entry *)b)->code.start;

	return (first > second) - (first < second);
}

/* Reads strictly forwards, as a compressed stream requires, and tells where the bundle ends. */
static bool read_plain(Contents *contents, Span bundle, GPtrArray *targets, uint64_t *end, GError **error)
{
	uint8_t header[HEADER_BYTES];

	if (!span_read(bundle, 0, header, sizeof(header), "the header", error))
		return false;
	if (!bytes_start_with(header, sizeof(header), OFFLOAD_BUNDLE_MAGIC))
		return error_set(error, ERROR_INPUT, "its data is not an offload bundle");
	uint64_t count = bytes_little(header + MAGIC_BYTES, 8);
	if (count == 0 || count > ENTRY_LIMIT)
		return error_set(error, ERROR_INPUT, "it claims %" PRIu64 " entries, and may have 1 to %d",
				 count, ENTRY_LIMIT);

	g_autofree Entry *entries = g_new(Entry, count);
	*end = sizeof(header);
	for (size_t i = 0; i < count; i++)
		if (!read_entry(bundle, end, &entries[i], error))
			return false;
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (const Entry *entry = entries; entry < entries + count; entry++) {
		uint64_t offset = entry->code.start - bundle.start;
		if (entry->code.size && offset < *end)
			return error_set(error, ERROR_INPUT, "%s overlaps what comes before it",
					 entry->label);
		if (!labelled_code_read(contents, entry->label, entry->code, targets, error))
			return false;
		*end = MAX(*end, offset + entry->code.size);
	}
	return true;
}

static bool read_stream(Contents *contents, Inflater *inflater, uint64_t raw_size, GPtrArray *targets,
			uint64_t *consumed, GError **error)
{
	uint64_t end;

	if (raw_size > contents->inflation_left)
		return error_set(error, ERROR_INPUT,
				 "it claims to expand to %" PRIu64
				 " bytes, which looks like a decompression bomb",
				 raw_size);
	contents->inflation_left -= raw_size;
	if (!read_plain(contents, inflater_span(inflater, raw_size), targets, &end, error))
		return false;
	if (raw_size - end > PADDING_LIMIT)
		return error_set(error, ERROR_INPUT,
				 "it claims to expand to %" PRIu64 " bytes, but its entries end at %" PRIu64,
				 raw_size, end);
	return inflater_finish(inflater, raw_size, consumed, error);
}

static bool read_compressed(Contents *contents, Span bundle, GPtrArray *targets, uint64_t *end,
			    GError **error)
{
	uint8_t header[32];
	uint64_t consumed;

	if (!span_read(bundle, 0, header, 8, "the header", error))
		return false;
	unsigned version = bytes_little(header + 4, 2), method = bytes_little(header + 6, 2);
	if (version == 0 || version >= G_N_ELEMENTS(compressed_layouts) || method > COMPRESSION_ZSTD)
		return error_set(
			error, ERROR_INPUT,
			"it is compressed in format %u by method %u; we know formats 1 to 3, zlib and zstd",
			version, method);

	const typeof(*compressed_layouts) *layout = &compressed_layouts[version];
	if (!span_read(bundle, 0, header, layout->header_bytes, "the header", error))
		return false;
	if (layout->total_offset &&
	    !span_slice(bundle, 0, bytes_little(header + layout->total_offset, layout->size_bytes), &bundle,
			"the compressed data", error))
		return false;
	if (bundle.size < layout->header_bytes)
		return error_set(error, ERROR_INPUT, "it claims to be smaller than its own header");

	g_autoptr(Inflater) inflater = inflater_new(span_rest(bundle, layout->header_bytes), method);
	if (!read_stream(contents, inflater, bytes_little(header + layout->raw_offset, layout->size_bytes),
			 targets, &consumed, error))
		return false;
	/* Not the claimed total: one that is too large would hide the bundles that follow. */
	*end = layout->header_bytes + consumed;
	return true;
}

static bool read_one(Contents *contents, Span bundle, bool stands_alone, uint64_t *end, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	uint8_t magic[4];

	if (!span_read(bundle, 0, magic, sizeof(magic), "the header", error))
		return false;
	bool is_compressed = bytes_start_with(magic, sizeof(magic), COMPRESSED_BUNDLE_MAGIC);
	contents->is_unlinked = false;
	if (!(is_compressed ? read_compressed : read_plain)(contents, bundle, targets, end, error))
		return false;
	contents_add_image(contents, (Span){ bundle.source, bundle.start, *end }, targets, stands_alone);
	/* A bundle of which we could read nothing is not known to be empty. */
	return (targets->len == 0 && contents->findings[FINDING_UNINSPECTED]) ||
	       contents_add_offload_bundle(contents, targets, stands_alone, error);
}

bool offload_bundles_read(Contents *contents, Span span, bool stands_alone, GError **error)
{
	return containers_read(contents, span, stands_alone, read_one, "bundle", error);
}
