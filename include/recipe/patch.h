/* Unified diffs, applied as `patch --forward --batch` would, but to files in memory. The real patch only
 * ever runs in a sandbox; this serves the port commands, which need no build host. */
#pragma once

#include "base/error.h"

enum {
	PATCH_SIZE_LIMIT = 16 * 1024 * 1024
};

/* From best to worst. */
typedef enum {
	PATCH_APPLIES,	/* maybe at other lines */
	PATCH_FUZZY,	/* only with some of its context ignored */
	PATCH_UPSTREAM, /* the file has the change already */
	PATCH_FAILS,
} PatchVerdict;

typedef struct {
	int old_start;
	GPtrArray *lines; /* each starts with ' ', '-' or '+', and ends with its line break if it has one */
} Hunk;

typedef struct {
	char *old_path, *new_path; /* stripped; NULL for /dev/null */
	GPtrArray *hunks;
} FilePatch;

/* An array of FilePatch. Text that holds no diff, or a broken one, is bad input, reported with its line. */
GPtrArray *patch_parse(const char *text, int strip, GError **error);

/* Changes `text` by the hunks that fit, and appends the others to `rejects`. */
PatchVerdict patch_apply(const FilePatch *patch, GString *text, GString *rejects);

const char *patch_verdict_name(PatchVerdict verdict);
