/* Parallel, resumable downloads into the store. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/reporter.h"

#define DOWNLOAD_DIFFERS_ADVICE "Try again later, or use another mirror."

typedef struct Download Download;
struct Download {
	const char *name;	     /* for messages */
	GStrv urls;		     /* tried in turn */
	const char *expected_sha256; /* NULL if unknown; a file that differs counts as a failed mirror */
	int64_t size;		     /* 0 if unknown */
	bool allow_local;	     /* file:// may be read; never set this for a URL from a recipe */
	bool optional;		     /* a failure leaves `sha256` empty and is no error */
	bool is_hasty;		     /* one short try, for a caller that has other servers */
	char sha256[65];	     /* the result */
	/* For a file whose SHA-256 is not known. The result is remembered by this alias, and not fetched
	 * again while the store has it. NULL always asks the server. */
	const char *alias;
	/* The server is asked all the same, and the remembered file counts only if its ETag has not changed.
	 */
	bool revalidate;
	/* A further test of a fetched file, or NULL. One that fails it counts as a failed mirror. */
	bool (*check)(const Download *download, const char *path, GError **error);
	void *data;	 /* for `check` */
	bool has_failed; /* a result: no URL gave the file */
	bool differs;	 /* a result: it has failed, and a URL answered with the wrong content */
	bool is_gone;	 /* a result: the last URL that was tried said that it has no such file */
};

/* Fetches what the store lacks. On failure the error names the file and what each URL answered. No thread
 * is left running afterwards. $PKGFERRY_STALL_TIMEOUT says how long a server may be silent. */
bool download_all(Download *downloads, size_t count, Reporter *reporter, GError **error);

/* Whether a server says that it has a file of this size there. */
bool download_is_offered(const char *url, int64_t size);
