/* The containers of clang's new offload driver: one for each target of each source file, end to end. */
#include <inttypes.h>

#include "inspect/formats.h"

enum {
	HEADER_BYTES = 32,
	ENTRY_BYTES = 40,
	ENTRY_LIMIT = 1024,
	STRING_LIMIT = 64,
	VALUE_BYTES = 96,
	FLAG_NO_IMAGE = 1,
};

typedef struct {
	Contents *contents;
	bool stands_alone;
	GPtrArray *targets; /* of the source file at hand */
} Reader;

/* The entry's "triple" and "arch", joined as in a bundle's label. */
static char *read_label(Span binary, unsigned version, const uint8_t *entry, GError **error)
{
	const size_t string_bytes = version == 1 ? 16 : 24;
	char key[16], triple[VALUE_BYTES] = "", arch[VALUE_BYTES] = "";
	uint64_t count = bytes_little(entry + 16, 8);
	uint8_t string[24];
	Span table;

	if (count > STRING_LIMIT) {
		error_set(error, ERROR_INPUT, "an entry claims %" PRIu64 " strings", count);
		return NULL;
	}
	if (!span_slice(binary, bytes_little(entry + 8, 8), count * string_bytes, &table,
			"the table of strings", error))
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (!span_read(table, i * string_bytes, string, string_bytes, "a string", error) ||
		    !span_read_string(binary, bytes_little(string, 8), key, sizeof(key), "a key", error))
			return NULL;
		char *value = g_str_equal(key, "triple") ? triple : g_str_equal(key, "arch") ? arch : NULL;
		if (!value)
			continue;
		if (!span_read_string(binary, bytes_little(string + 8, 8), value, VALUE_BYTES, "a value",
				      error))
			return NULL;
		if (version > 1)
			value[MIN(bytes_little(string + 16, 8), VALUE_BYTES - 1)] = '\0';
	}
	return g_strconcat(triple, "-", arch, NULL);
}

static bool end_source_file(Reader *reader, GError **error)
{
	bool ok = reader->targets->len == 0 ||
		  contents_add_offload_bundle(reader->contents, reader->targets, reader->stands_alone, error);

	g_ptr_array_set_size(reader->targets, 0);
	return ok;
}

static bool read_entry(Reader *reader, Span binary, unsigned version, const uint8_t *entry, GError **error)
{
	g_autoptr(GPtrArray) found = contents_new_targets();
	Span image;

	if (bytes_little(entry + 4, 4) & FLAG_NO_IMAGE)
		return true;
	reader->contents->is_unlinked = false;
	g_autofree char *label = read_label(binary, version, entry, error);
	if (!label ||
	    !span_slice(binary, bytes_little(entry + 24, 8), bytes_little(entry + 32, 8), &image, label,
			error) ||
	    !labelled_code_read(reader->contents, label, image, found, error))
		return false;
	if (found->len == 0)
		return true;
	contents_add_image(reader->contents, image, found, true);
	/* Nothing marks where a partial link joined two source files, but that a target comes again. */
	if (g_ptr_array_find_with_equal_func(reader->targets, found->pdata[0], g_str_equal, NULL) &&
	    !end_source_file(reader, error))
		return false;
	target_set_add(reader->targets, found->pdata[0]);
	return reader->targets->len <= TARGET_LIST_LIMIT ||
	       error_set(error, ERROR_INPUT, "it has more than %d targets", TARGET_LIST_LIMIT);
}

static bool read_one(Reader *reader, Span binary, uint64_t *size, GError **error)
{
	uint8_t header[HEADER_BYTES], entry[ENTRY_BYTES];
	Span entries;

	if (!span_read(binary, 0, header, sizeof(header), "the header", error))
		return false;
	if (!bytes_start_with(header, sizeof(header), OFFLOAD_BINARY_MAGIC))
		return error_set(error, ERROR_INPUT, "its data is not an offload binary");
	unsigned version = bytes_little(header + 4, 4);
	if (version != 1 && version != 2)
		return error_set(error, ERROR_INPUT, "it has version %u; we know 1 and 2", version);
	uint64_t count = version == 1 ? 1 : bytes_little(header + 24, 8);
	if (count == 0 || count > ENTRY_LIMIT)
		return error_set(error, ERROR_INPUT, "it claims %" PRIu64 " entries, and may have 1 to %d",
				 count, ENTRY_LIMIT);
	*size = bytes_little(header + 8, 8);
	if (!span_slice(binary, 0, *size, &binary, "its data", error) ||
	    !span_slice(binary, bytes_little(header + 16, 8), count * ENTRY_BYTES, &entries,
			"the table of entries", error))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!span_read(entries, i * ENTRY_BYTES, entry, sizeof(entry), "an entry", error) ||
		    !read_entry(reader, binary, version, entry, error))
			return false;
	return true;
}

bool offload_binaries_read(Contents *contents, Span span, bool stands_alone, GError **error)
{
	g_autoptr(GPtrArray) targets = contents_new_targets();
	Reader reader = { contents, stands_alone, targets };
	uint64_t offset = 0, size = 0;

	for (uint64_t number = 1; span_skip_zeros(span, &offset, error); number++, offset += size) {
		if (offset == span.size)
			return end_source_file(&reader, error);
		if (!read_one(&reader, span_rest(span, offset), &size, error)) {
			g_prefix_error(error, "offload binary %" PRIu64 ": ", number);
			return false;
		}
	}
	return false;
}
