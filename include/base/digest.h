/* SHA-256, as 64 lower-case hex digits. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct Digest Digest;

Digest *digest_new(void);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)

void digest_add(Digest *digest, const void *data, size_t size);

/* Adds a string with its NUL, so that the fields of a cache key cannot run together. NULL counts as "". */
void digest_add_field(Digest *digest, const char *text);

/* Adds up to `size` bytes (negative: all) from `offset` on. Returns how many, or -1 with errno set. */
int64_t digest_add_fd(Digest *digest, int fd, int64_t offset, int64_t size);

/* The digest of what was added so far. More may be added afterwards. */
char *digest_hex(const Digest *digest);

char *digest_of_data(const void *data, size_t size);
char *digest_of_file(const char *path, GError **error);

bool digest_is_valid(const char *text);
