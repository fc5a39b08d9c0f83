/* A file that arrives in pieces. It outlives its process, so that the next one can go on with it.
 * The file is its own flock(2) lock: whoever holds that may write, rename or remove it. */
#pragma once

#include <stdint.h>

#include "base/digest.h"

typedef struct {
	char *path;
	int fd;
	bool is_download, is_ours;
	int64_t size;
	Digest *digest; /* of those `size` bytes */
	char *version;	/* which version of which URL they are from; NULL if that is not known */
} Partial;

typedef enum {
	PARTIAL_FAILED,
	PARTIAL_BUSY,	   /* another process is fetching it; ask again later */
	PARTIAL_OURS,	   /* locked, with what earlier runs fetched */
	PARTIAL_COMPLETED, /* a download that the process we waited for has stored; `digest` says as what */
} PartialClaim;

Partial *partial_new(const char *path);

/* A download on its way into the store. Those with the same key share one file. */
Partial *partial_new_download(const char *key, GError **error);

/* Keeps the file for a later run, unless it is empty. */
void partial_free(Partial *partial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partial, partial_free)

PartialClaim partial_claim(Partial *partial, GError **error);

/* In place of partial_claim(), for a path that is ours alone: starts with `size` bytes of the partial file
 * `earlier` (or NULL). That is renamed if its holder is gone, and copied if not. What it lacks is zeros. */
bool partial_take_over(Partial *partial, const char *earlier, int64_t size, GError **error);

/* Leaves the cause of a failure in errno. */
bool partial_append(Partial *partial, const void *data, size_t size);

bool partial_matches(const Partial *partial, const char *sha256);

/* Drops the content. What is appended next is from `version`, which may be NULL. */
bool partial_restart(Partial *partial, const char *version, GError **error);

/* Moves the file into the store. */
bool partial_store(Partial *partial, GError **error);

/* Gives the file its final name. */
bool partial_rename(Partial *partial, const char *path, GError **error);
