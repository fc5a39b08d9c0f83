/* A bounded run of bytes in a file, in memory or in a compressed stream. The parsers read through spans
 * alone, so no offset or size that a file claims can lead them astray, and no file is held in memory. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Embed this first in a larger struct. */
typedef struct ByteSource ByteSource;
struct ByteSource {
	bool (*read)(ByteSource *source, uint64_t offset, void *into, size_t size, GError **error);
};

typedef struct {
	ByteSource *source;
	uint64_t start, size;
} Span;

/* `what` names the thing for the message when it lies outside the span, which is bad input. */
bool span_read(Span span, uint64_t offset, void *into, size_t size, const char *what, GError **error);
bool span_slice(Span span, uint64_t offset, uint64_t size, Span *slice, const char *what, GError **error);

/* From an offset within the span to its end. */
Span span_rest(Span span, uint64_t offset);

/* Reads a string that ends at a NUL or with the span, and cuts it to fit `room`. */
bool span_read_string(Span span, uint64_t offset, char *into, size_t room, const char *what, GError **error);

/* Moves `*offset` to the next byte that is not zero, or to the end. */
bool span_skip_zeros(Span span, uint64_t *offset, GError **error);

/* An unsigned integer of `size` bytes, at any alignment. */
uint64_t bytes_little(const uint8_t *bytes, size_t size);
uint64_t bytes_big(const uint8_t *bytes, size_t size);

typedef struct {
	ByteSource source;
	const uint8_t *data;
} MemorySource;

/* The span lives as long as `memory` and the data. */
Span span_of_memory(MemorySource *memory, const void *data, size_t size);

typedef struct FileSource FileSource;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSource, g_free)

/* Borrows the descriptor. The span lives as long as `*file`, which the caller frees. */
Span span_of_file(FileSource **file, int fd, uint64_t size);

/* Opens a nameless file in `folder`, for what is too large for memory. -1 on failure. */
int spill_file_open(const char *folder, GError **error);
