/* Frames between driver and agent: a kind byte, a 32-bit big-endian length, and JSON ('J') or data ('D').
 *
 * Each side opens with its marker; wire/calls.h has what follows. While the agent works it also sends empty
 * data frames, so that silence means a dead link. */
#pragma once

#include "base/digest.h"
#include "base/document.h"

enum {
	WIRE_PROTOCOL = 2,
	WIRE_DATA_LIMIT = 256 * 1024,
	WIRE_MESSAGE_LIMIT = 16 * 1024 * 1024,
	WIRE_PING_MS = 500,
};

#define WIRE_AGENT_MARKER "\n<<pkgferry agent>>\n"
#define WIRE_DRIVER_MARKER "\n<<pkgferry driver>>\n"

typedef struct Wire Wire;

/* Either a message or data. Both belong to the wire, until its next call. */
typedef struct {
	json_t *message;
	const char *data;
	size_t size;
} Frame;

/* Takes the descriptors. `complaints` is the peer's standard error, or -1. A wait in which no byte moves
 * for `timeout` seconds fails with ERROR_LINK, as does a closed or broken stream. */
Wire *wire_new(int input, int output, int complaints, int timeout);
void wire_free(Wire *wire);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire, wire_free)

void wire_set_timeout(Wire *wire, int timeout);

bool wire_is_closed(const Wire *wire);

/* The end of what the peer wrote to its standard error. */
const char *wire_complaints(Wire *wire);

bool wire_send_marker(Wire *wire, const char *marker, GError **error);

/* Skips what comes before the marker, such as a login shell's greeting. With `nudge` it sends line breaks
 * meanwhile, for a shell that waits for input. */
bool wire_await_marker(Wire *wire, const char *marker, bool nudge, GError **error);

/* Two threads may send at once. */
bool wire_send(Wire *wire, const json_t *message, GError **error);
bool wire_send_data(Wire *wire, const void *data, size_t size, GError **error);

/* The next frame that is not a ping. A malformed or oversized one is ERROR_HOST. */
bool wire_receive(Wire *wire, Frame *frame, GError **error);

/* Whether such a frame has begun to arrive. Does not wait. */
bool wire_has_frame(Wire *wire);

/* Sends up to `size` bytes of a file (negative: all) from `*offset` on, which it advances. The bytes are
 * also added to `digest`, unless that is NULL. */
bool wire_send_file(Wire *wire, int fd, int64_t *offset, int64_t size, Digest *digest, GError **error);
