/* Parallel, resumable downloads into the store. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/reporter.h"

typedef struct {
	const char *name;	     /* for messages */
	GStrv urls;		     /* tried in turn */
	const char *expected_sha256; /* NULL if unknown; a file that differs counts as a failed mirror */
	int64_t size;		     /* 0 if unknown */
	bool allow_local;	     /* file:// may be read; never set this for a URL from a recipe */
	bool optional;		     /* a failure leaves `sha256` empty and is no error */
	char sha256[65];	     /* the result */
} Download;

/* Fetches what the store lacks. On failure the error names the file and what each URL answered. No thread
 * is left running afterwards. */
bool download_all(Download *downloads, size_t count, Reporter *reporter, GError **error);
