/* A download on its way into the store. It outlives its process, so that the next one can go on with it.
 * The file is its own flock(2) lock: whoever holds that may write, rename or remove it. */
#pragma once

#include <stdint.h>

#include "base/digest.h"

typedef struct {
	char *path;
	int fd;
	bool is_ours;
	int64_t size;
	Digest *digest; /* of those `size` bytes */
	char *version;	/* which version of which URL they are from; NULL if that is not known */
} Partial;

typedef enum {
	PARTIAL_FAILED,
	PARTIAL_BUSY,	   /* another process is fetching it; ask again later */
	PARTIAL_OURS,	   /* locked, with what earlier runs fetched */
	PARTIAL_COMPLETED, /* the process that we waited for stored it; `digest` says as what */
} PartialClaim;

/* Downloads with the same key share one file. */
Partial *partial_new(const char *key, GError **error);

/* Keeps the file for a later run, unless it is empty. */
void partial_free(Partial *partial);

PartialClaim partial_claim(Partial *partial, GError **error);

bool partial_append(Partial *partial, const void *data, size_t size, GError **error);

/* Drops the content. What is appended next is from `version`, which may be NULL. */
bool partial_restart(Partial *partial, const char *version, GError **error);

/* Moves the file into the store. */
bool partial_store(Partial *partial, GError **error);
