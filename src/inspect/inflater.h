/* A zlib or zstd stream, seen as the bytes that it holds. */
#pragma once

#include "inspect/span.h"

/* Numbered as in a compressed bundle's header. */
typedef enum {
	COMPRESSION_ZLIB,
	COMPRESSION_ZSTD,
} Compression;

typedef struct Inflater Inflater;

/* It holds the stream's window in memory, which zstd limits to 128 MiB. */
Inflater *inflater_new(Span compressed, Compression compression);
void inflater_free(Inflater *inflater);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflater, inflater_free)

/* The `size` bytes that the stream is said to hold. Each read must start at or after the end of the last. */
Span inflater_span(Inflater *inflater, uint64_t size);

/* Checks that the stream ends after just `size` bytes, and tells how much of its input it took. */
bool inflater_finish(Inflater *inflater, uint64_t size, uint64_t *consumed, GError **error);
