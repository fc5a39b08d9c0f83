#include "inspect/inflater.h"

#include <zlib.h>
#include <zstd.h>

enum {
	BLOCK_BYTES = 64 * 1024,
};

struct Inflater {
	ByteSource source;
	Span compressed;
	Compression compression;
	z_stream zlib;
	ZSTD_DStream *zstd;
	uint64_t loaded;   /* compressed bytes that went into `input` */
	uint64_t position; /* bytes that came out */
	bool ended;
	ZSTD_inBuffer pending;
	uint8_t input[BLOCK_BYTES], discarded[BLOCK_BYTES];
};

static bool step_zlib(Inflater *inflater, ZSTD_outBuffer *output, GError **error)
{
	z_stream *zlib = &inflater->zlib;

	zlib->next_in = inflater->input + inflater->pending.pos;
	zlib->avail_in = inflater->pending.size - inflater->pending.pos;
	zlib->next_out = output->dst;
	zlib->avail_out = output->size;
	int status = inflate(zlib, Z_NO_FLUSH);
	inflater->pending.pos = inflater->pending.size - zlib->avail_in;
	output->pos = output->size - zlib->avail_out;
	inflater->ended = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
	       error_set(error, ERROR_INPUT, "its zlib data is corrupt (%s)",
			 zlib->msg ? zlib->msg : zError(status));
}

static bool step_zstd(Inflater *inflater, ZSTD_outBuffer *output, GError **error)
{
	size_t status = ZSTD_decompressStream(inflater->zstd, output, &inflater->pending);

	inflater->ended = status == 0;
	return !ZSTD_isError(status) ||
	       error_set(error, ERROR_INPUT, "its zstd data is corrupt (%s)", ZSTD_getErrorName(status));
}

/* Fills some of `output`, or none of it if the stream has ended. */
static bool produce(Inflater *inflater, ZSTD_outBuffer *output, GError **error)
{
	while (!inflater->ended && output->pos == 0) {
		if (inflater->pending.pos == inflater->pending.size) {
			size_t size = MIN(BLOCK_BYTES, inflater->compressed.size - inflater->loaded);
			if (!span_read(inflater->compressed, inflater->loaded, inflater->input, size,
				       "compressed data", error))
				return false;
			inflater->loaded += size;
			inflater->pending = (ZSTD_inBuffer){ inflater->input, size, 0 };
		}
		if (!(inflater->compression == COMPRESSION_ZLIB ? step_zlib : step_zstd)(inflater, output,
											 error))
			return false;
		if (!inflater->ended && output->pos == 0 && inflater->pending.size == 0)
			return error_set(error, ERROR_INPUT, "its compressed data is cut short");
	}
	inflater->position += output->pos;
	return true;
}

/* Takes the next `size` bytes, and drops them if `into` is NULL. */
static bool take(Inflater *inflater, uint8_t *into, uint64_t size, GError **error)
{
	for (uint64_t done = 0; done < size;) {
		ZSTD_outBuffer output = { into ? into + done : inflater->discarded,
					  MIN(size - done, BLOCK_BYTES), 0 };
		if (!produce(inflater, &output, error))
			return false;
		if (output.pos == 0)
			return error_set(error, ERROR_INPUT, "it holds less data than its header says");
		done += output.pos;
	}
	return true;
}

static bool read_forward(ByteSource *source, uint64_t offset, void *into, size_t size, GError **error)
{
	Inflater *inflater = (Inflater *)source;

	g_assert(offset >= inflater->position);
	return take(inflater, NULL, offset - inflater->position, error) && take(inflater, into, size, error);
}

Inflater *inflater_new(Span compressed, Compression compression)
{
	Inflater *inflater = g_new0(Inflater, 1);

	inflater->source.read = read_forward;
	inflater->compressed = compressed;
	inflater->compression = compression;
	if (compression == COMPRESSION_ZSTD)
		inflater->zstd = ZSTD_createDStream();
	if (compression == COMPRESSION_ZSTD ? !inflater->zstd : inflateInit(&inflater->zlib) != Z_OK)
		g_error("out of memory");
	return inflater;
}

void inflater_free(Inflater *inflater)
{
	if (inflater->compression == COMPRESSION_ZSTD)
		ZSTD_freeDStream(inflater->zstd);
	else
		inflateEnd(&inflater->zlib);
	g_free(inflater);
}

Span inflater_span(Inflater *inflater, uint64_t size)
{
	return (Span){ &inflater->source, 0, size };
}

bool inflater_finish(Inflater *inflater, uint64_t size, uint64_t *consumed, GError **error)
{
	ZSTD_outBuffer surplus = { inflater->discarded, 1, 0 };

	if (!read_forward(&inflater->source, size, NULL, 0, error) || !produce(inflater, &surplus, error))
		return false;
	*consumed = inflater->loaded - (inflater->pending.size - inflater->pending.pos);
	return surplus.pos == 0 || error_set(error, ERROR_INPUT, "it holds more data than its header says");
}
