#include "inspect/span.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	CACHED_PAGES = 16,
};

/* Headers are read in small pieces, so a few pages are kept. */
struct FileSource {
	ByteSource source;
	int fd;
	uint64_t size;
	uint64_t page_numbers[CACHED_PAGES];
	uint8_t pages[CACHED_PAGES][PAGE_BYTES];
};

bool span_slice(Span span, uint64_t offset, uint64_t size, Span *slice, const char *what, GError **error)
{
	if (offset > span.size || size > span.size - offset)
		return error_set(error, ERROR_INPUT,
				 "%s runs past the end (%" PRIu64 " bytes at offset %" PRIu64 " of %" PRIu64
				 ")",
				 what, size, offset, span.size);
	*slice = (Span){ span.source, span.start + offset, size };
	return true;
}

Span span_rest(Span span, uint64_t offset)
{
	return (Span){ span.source, span.start + offset, span.size - offset };
}

bool span_read(Span span, uint64_t offset, void *into, size_t size, const char *what, GError **error)
{
	Span slice;

	return span_slice(span, offset, size, &slice, what, error) &&
	       (size == 0 || span.source->read(span.source, slice.start, into, size, error));
}

bool span_read_string(Span span, uint64_t offset, char *into, size_t room, const char *what, GError **error)
{
	size_t size = offset < span.size ? MIN(room - 1, span.size - offset) : 1;

	into[size] = '\0';
	return span_read(span, offset, into, size, what, error);
}

bool span_skip_zeros(Span span, uint64_t *offset, GError **error)
{
	uint8_t block[PAGE_BYTES];

	while (*offset < span.size) {
		size_t size = MIN(PAGE_BYTES - (span.start + *offset) % PAGE_BYTES, span.size - *offset);
		if (!span_read(span, *offset, block, size, "padding", error))
			return false;
		size_t zeros = 0;
		while (zeros < size && block[zeros] == 0)
			zeros++;
		*offset += zeros;
		if (zeros < size)
			break;
	}
	return true;
}

uint64_t bytes_little(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | bytes[size];
	return value;
}

uint64_t bytes_big(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static bool read_memory(ByteSource *source, uint64_t offset, void *into, size_t size,
			G_GNUC_UNUSED GError **error)
{
	memcpy(into, ((MemorySource *)source)->data + offset, size);
	return true;
}

Span span_of_memory(MemorySource *memory, const void *data, size_t size)
{
	*memory = (MemorySource){ { read_memory }, data };
	return (Span){ &memory->source, 0, size };
}

static bool read_fully(int fd, uint64_t offset, uint8_t *into, size_t size, GError **error)
{
	while (size > 0) {
		ssize_t count = TEMP_FAILURE_RETRY(pread(fd, into, size, (off_t)offset));
		if (count < 0)
			return error_set_errno(error, ERROR_INPUT, "it cannot be read");
		if (count == 0)
			return error_set(error, ERROR_INPUT, "it shrank while it was read");
		into += count;
		offset += count;
		size -= count;
	}
	return true;
}

static bool read_file(ByteSource *source, uint64_t offset, void *into, size_t size, GError **error)
{
	FileSource *file = (FileSource *)source;
	uint64_t number = offset / PAGE_BYTES, page_start = number * PAGE_BYTES;
	size_t slot = number % CACHED_PAGES;

	if (offset - page_start + size > PAGE_BYTES)
		return read_fully(file->fd, offset, into, size, error);
	if (file->page_numbers[slot] != number) {
		file->page_numbers[slot] = UINT64_MAX;
		if (!read_fully(file->fd, page_start, file->pages[slot],
				MIN(PAGE_BYTES, file->size - page_start), error))
			return false;
		file->page_numbers[slot] = number;
	}
	memcpy(into, file->pages[slot] + (offset - page_start), size);
	return true;
}

Span span_of_file(FileSource **file, int fd, uint64_t size)
{
	FileSource *made = *file = g_new(FileSource, 1);

	made->source.read = read_file;
	made->fd = fd;
	made->size = size;
	memset(made->page_numbers, 0xff, sizeof(made->page_numbers));
	return (Span){ &made->source, 0, size };
}

int spill_file_open(const char *folder, GError **error)
{
	g_autofree char *path = g_build_filename(folder, "pkgferry.XXXXXX", NULL);
	int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		error_set_errno(error, ERROR_HOST, "cannot make a temporary file in %s", folder);
	else
		unlink(path);
	return fd;
}
