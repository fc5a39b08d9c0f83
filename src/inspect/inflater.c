#include "inspect/inflater.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the allocator's hook */
#include <zstd.h>

#include "base/files.h"

enum {
	BLOCK_BYTES = 64 * 1024,
	/* Clang compresses with a window as large as the bundle, up to 128 MiB. */
	LARGEST_WINDOW_IN_MEMORY = 8 << 20,
	RELEASE_INTERVAL = 1 << 20,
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
	struct {
		const char *folder;
		void *address;
		size_t size;
		GError *error;
	} window;
	uint8_t input[BLOCK_BYTES], discarded[BLOCK_BYTES];
};

static void *allocate(void *data, size_t size)
{
	Inflater *inflater = data;

	if (size <= LARGEST_WINDOW_IN_MEMORY || inflater->window.address)
		return g_try_malloc(size);
	g_clear_error(&inflater->window.error);
	g_auto(Fd) fd = spill_file_open(inflater->window.folder, &inflater->window.error);
	if (fd < 0)
		return NULL;
	/* Without its blocks, a full disk would be a SIGBUS. */
	errno = posix_fallocate(fd, 0, (off_t)size);
	void *address = errno ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (address == MAP_FAILED) {
		error_set_errno(&inflater->window.error, ERROR_HOST, "cannot make a temporary file in %s",
				inflater->window.folder);
		return NULL;
	}
	madvise(address, size, MADV_RANDOM);
	inflater->window.size = size;
	return inflater->window.address = address;
}

static void release(void *data, void *address)
{
	Inflater *inflater = data;

	if (address && address == inflater->window.address)
		munmap(g_steal_pointer(&inflater->window.address), inflater->window.size);
	else
		g_free(address);
}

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

	if (inflater->window.error) {
		g_propagate_error(error, g_steal_pointer(&inflater->window.error));
		return false;
	}
	/* The pages stay in the file, and come back if a later match needs them. */
	if (inflater->window.address &&
	    inflater->position % RELEASE_INTERVAL + output->pos >= RELEASE_INTERVAL)
		madvise(inflater->window.address, inflater->window.size, MADV_DONTNEED);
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

Inflater *inflater_new(Span compressed, Compression compression, const char *spill_folder)
{
	Inflater *inflater = g_new0(Inflater, 1);

	inflater->source.read = read_forward;
	inflater->compressed = compressed;
	inflater->compression = compression;
	inflater->window.folder = spill_folder;
	if (compression == COMPRESSION_ZSTD)
		inflater->zstd = ZSTD_createDStream_advanced((ZSTD_customMem){ allocate, release, inflater });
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
