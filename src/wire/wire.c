#include "wire/wire.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/interrupt.h"

enum {
	HEADER_SIZE = 5,
	READ_BLOCK = 64 * 1024,
	COMPLAINT_LIMIT = 4096,
	PREAMBLE_LIMIT = 16 * 1024 * 1024,
	SLICE_MS = 250,
};

struct Wire {
	Fd input, output, complaint_stream;
	int timeout;
	GByteArray *received;
	size_t consumed; /* of `received`: the frames that were handed out */
	json_t *message;
	GString *complaints;
	GMutex sending;
};

Wire *wire_new(int input, int output, int complaints, int timeout)
{
	Wire *wire = g_new0(Wire, 1);

	*wire = (Wire){
		input, output, complaints, timeout, g_byte_array_new(), .complaints = g_string_new(NULL)
	};
	g_mutex_init(&wire->sending);
	fcntl(output, F_SETFL, fcntl(output, F_GETFL) | O_NONBLOCK);
	return wire;
}

void wire_free(Wire *wire)
{
	fd_close(&wire->input);
	fd_close(&wire->output);
	fd_close(&wire->complaint_stream);
	g_byte_array_unref(wire->received);
	json_decref(wire->message);
	g_string_free(wire->complaints, TRUE);
	g_mutex_clear(&wire->sending);
	g_free(wire);
}

void wire_set_timeout(Wire *wire, int timeout)
{
	wire->timeout = timeout;
}

bool wire_is_closed(const Wire *wire)
{
	return poll(&(struct pollfd){ wire->input, POLLRDHUP }, 1, 0) > 0;
}

static void read_complaints(Wire *wire)
{
	char block[COMPLAINT_LIMIT];
	ssize_t count = read(wire->complaint_stream, block, sizeof(block));

	if (count <= 0) {
		fd_close(&wire->complaint_stream);
		return;
	}
	g_string_append_len(wire->complaints, block, count);
	if (wire->complaints->len > COMPLAINT_LIMIT)
		g_string_erase(wire->complaints, 0, (gssize)(wire->complaints->len - COMPLAINT_LIMIT));
}

const char *wire_complaints(Wire *wire)
{
	for (int round = 0; round < 64 && poll(&(struct pollfd){ wire->complaint_stream, POLLIN }, 1, 0) > 0;
	     round++)
		read_complaints(wire);
	return wire->complaints->str;
}

static size_t unread(const Wire *wire)
{
	return wire->received->len - wire->consumed;
}

static bool read_block(Wire *wire, GError **error)
{
	guint size = unread(wire);

	if (wire->consumed)
		g_byte_array_remove_range(wire->received, 0, wire->consumed);
	wire->consumed = 0;
	g_byte_array_set_size(wire->received, size + READ_BLOCK);
	ssize_t count = read(wire->input, wire->received->data + size, READ_BLOCK);
	g_byte_array_set_size(wire->received, size + MAX(count, 0));
	return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)) ||
	       error_set(error, ERROR_LINK, "the connection was closed");
}

/* Waits one slice of time for input, and for room to write if `writing`. `*silent_ms` counts the wait. */
static bool await(Wire *wire, bool writing, int *silent_ms, GError **error)
{
	/* Only the driver, which has `complaints`, listens while it writes: the agent has two threads. */
	bool listening = !writing || (wire->complaint_stream >= 0 && unread(wire) < WIRE_DATA_LIMIT * 4);
	struct pollfd streams[] = { { listening ? wire->input : -1, POLLIN },
				    { writing ? wire->output : -1, POLLOUT },
				    { wire->complaint_stream, POLLIN } };
	gint64 start = g_get_monotonic_time();

	poll(streams, G_N_ELEMENTS(streams), SLICE_MS);
	if (streams[2].revents)
		read_complaints(wire);
	if (!interrupt_check(error) || (streams[0].revents && !read_block(wire, error)))
		return false;
	/* Time in which this process was suspended does not count. */
	int waited = (int)CLAMP((g_get_monotonic_time() - start) / 1000, 1, SLICE_MS);
	*silent_ms = streams[0].revents ? 0 : *silent_ms + waited;
	return *silent_ms / 1000 < wire->timeout ||
	       error_set(error, ERROR_LINK, "no answer for %d seconds", wire->timeout);
}

static bool write_bytes(Wire *wire, const char *data, size_t size, GError **error)
{
	for (int silent_ms = 0; size > 0;) {
		ssize_t count = write(wire->output, data, size);
		if (count > 0) {
			data += count;
			size -= count;
			silent_ms = 0;
		} else if (errno != EAGAIN && errno != EINTR) {
			return error_set(error, ERROR_LINK, "the connection was closed");
		} else if (!await(wire, true, &silent_ms, error)) {
			return false;
		}
	}
	return true;
}

static bool send_frame(Wire *wire, char kind, const void *data, size_t size, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&wire->sending);
	guint32 length = GUINT32_TO_BE(size);
	char header[HEADER_SIZE] = { kind };

	memcpy(header + 1, &length, sizeof(length));
	return write_bytes(wire, header, sizeof(header), error) && write_bytes(wire, data, size, error);
}

bool wire_send(Wire *wire, const json_t *message, GError **error)
{
	g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_REAL_PRECISION(15));

	if (strlen(text) > WIRE_MESSAGE_LIMIT)
		return error_set(error, ERROR_INPUT,
				 "a message is larger than the limit of %d MiB\nSend fewer files.",
				 WIRE_MESSAGE_LIMIT >> 20);
	return send_frame(wire, 'J', text, strlen(text), error);
}

bool wire_send_data(Wire *wire, const void *data, size_t size, GError **error)
{
	return send_frame(wire, 'D', data, size, error);
}

bool wire_send_file(Wire *wire, int fd, int64_t *offset, int64_t size, Digest *digest, GError **error)
{
	g_autofree char *block = g_malloc(READ_BLOCK);

	for (uint64_t left = size < 0 ? UINT64_MAX : (uint64_t)size; left > 0;) {
		ssize_t count = TEMP_FAILURE_RETRY(pread(fd, block, MIN(left, READ_BLOCK), *offset));
		if (count <= 0)
			return count == 0 || error_set_errno(error, ERROR_HOST, "cannot read a file to send");
		if (!wire_send_data(wire, block, count, error))
			return false;
		if (digest)
			digest_add(digest, block, count);
		*offset += count;
		left -= count;
	}
	return true;
}

bool wire_send_marker(Wire *wire, const char *marker, GError **error)
{
	return write_bytes(wire, marker, strlen(marker), error);
}

bool wire_await_marker(Wire *wire, const char *marker, bool nudge, GError **error)
{
	const gint64 deadline = g_get_monotonic_time() + (gint64)wire->timeout * G_USEC_PER_SEC;
	const size_t length = strlen(marker);
	GByteArray *received = wire->received;
	size_t skipped = 0;
	int silent_ms = 0;
	char line_breaks[128];

	memset(line_breaks, '\n', sizeof(line_breaks));
	while (skipped < PREAMBLE_LIMIT && g_get_monotonic_time() < deadline) {
		const guint8 *found =
			received->len ? memmem(received->data, received->len, marker, length) : NULL;
		if (found) {
			g_byte_array_remove_range(received, 0, found + length - received->data);
			return true;
		}
		if (received->len > length) {
			skipped += received->len - length;
			g_byte_array_remove_range(received, 0, received->len - length);
		}
		if (!await(wire, false, &silent_ms, error))
			return false;
		if (nudge && silent_ms >= SLICE_MS)
			fd_write_all(wire->output, line_breaks, sizeof(line_breaks));
	}
	return error_set(error, ERROR_LINK, "no greeting from pkgferry came");
}

static bool fill(Wire *wire, size_t size, GError **error)
{
	for (int silent_ms = 0; unread(wire) < size;)
		if (!await(wire, false, &silent_ms, error))
			return false;
	return true;
}

static bool read_frame(Wire *wire, char *kind, size_t *size, GError **error)
{
	guint32 length;

	if (!fill(wire, HEADER_SIZE, error))
		return false;
	*kind = (char)wire->received->data[wire->consumed];
	memcpy(&length, wire->received->data + wire->consumed + 1, sizeof(length));
	*size = GUINT32_FROM_BE(length);

	size_t limit = *kind == 'J' ? WIRE_MESSAGE_LIMIT : WIRE_DATA_LIMIT;
	if (*kind != 'J' && *kind != 'D')
		return error_set(error, ERROR_HOST,
				 "the other side sent something that is no frame\n"
				 "Check that nothing else writes to the ssh session's output.");
	if (*size > limit)
		return error_set(error, ERROR_HOST,
				 "the other side sent a frame of %zu bytes; the limit is %zu", *size, limit);
	if (!fill(wire, HEADER_SIZE + *size, error))
		return false;
	wire->consumed += HEADER_SIZE + *size;
	return true;
}

bool wire_has_frame(Wire *wire)
{
	static const char ping[HEADER_SIZE] = { 'D' };

	if (unread(wire) < HEADER_SIZE && poll(&(struct pollfd){ wire->input, POLLIN }, 1, 0) > 0)
		read_block(wire, NULL);
	for (; unread(wire) >= HEADER_SIZE; wire->consumed += HEADER_SIZE)
		if (memcmp(wire->received->data + wire->consumed, ping, HEADER_SIZE) != 0)
			return true;
	return false;
}

bool wire_receive(Wire *wire, Frame *frame, GError **error)
{
	size_t size;
	char kind;

	g_clear_pointer(&wire->message, json_decref);
	do {
		if (!read_frame(wire, &kind, &size, error))
			return false;
	} while (kind == 'D' && size == 0);

	const char *payload = (const char *)wire->received->data + wire->consumed - size;
	if (kind == 'D') {
		*frame = (Frame){ .data = payload, .size = size };
		return true;
	}
	wire->message = json_loadb(payload, size, 0, NULL);
	*frame = (Frame){ wire->message };
	return json_is_object(wire->message) ||
	       error_set(error, ERROR_HOST, "the other side sent a damaged message");
}
