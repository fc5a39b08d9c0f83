/* What one file holds: GPU code, host code and what that links to. The format is told by the first bytes,
 * never by the name. */
#pragma once

#include "base/machine.h"
#include "inspect/span.h"

/* What an inspection has to say about a file. */
typedef enum {
	FINDING_DAMAGED,     /* truncated, lying or past a limit */
	FINDING_UNINSPECTED, /* may hold GPU code that we cannot see */
	FINDING_MISLABELLED,
	FINDING_STRIPPED,
	FINDING_MISSING_TARGET,
	FINDING_NO_GPU_CODE,
	FINDING_SPIRV_ONLY,
	FINDING_PTX_ONLY,
	FINDING_TENSILE,
	FINDING_DEBUG_FILE,
	FINDING_WRONG_MACHINE,
	FINDING_RPATH,
	FINDING_MISSING_LIBRARY,
	FINDING_KINDS,
} FindingKind;

enum {
	CONTENTS_MAGIC_BYTES = 24
};

/* The bundles of a file that have the same targets. The runtime picks code from each bundle by itself. */
typedef struct {
	GStrv targets; /* sorted canonical IDs, all of one vendor */
	uint64_t bundles;
	bool is_loose; /* code for one processor, outside any host binary */
	char *member;  /* the first member of a static library that has such a bundle, or NULL */
} CodeSet;

/* What a runtime is handed in one piece: a bundle, or a code object that is in none. */
typedef struct {
	uint64_t offset, size; /* in the file */
	GStrv targets;
	bool is_loose; /* as in a CodeSet */
} CodeImage;

typedef struct {
	/* Set by the caller. */
	const Machine *machine; /* what host code should be for; NULL for any */
	bool keeps_images;

	GPtrArray *code;	       /* of CodeSet */
	GArray *images;		       /* of CodeImage, for AMD's code that is linked */
	GPtrArray *needed;	       /* library names */
	GPtrArray *search_path;	       /* folders of RPATH and RUNPATH */
	char *findings[FINDING_KINDS]; /* the first of each kind */

	/* The parsers' state. */
	const char *member;
	uint64_t inflation_left;
	bool is_unlinked; /* the code at hand is bitcode or an object file */
} Contents;

Contents *contents_new(const Machine *machine);
void contents_free(Contents *contents);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Contents, contents_free)

/* Whether a file that starts with these bytes is in a format that contents_read() knows. */
bool contents_is_known(const uint8_t *first_bytes, size_t size);

/* A fault of the file becomes a finding. Fails only for a fault of this host, such as a full disk. */
bool contents_read(Contents *contents, Span file, GError **error);

/* Keeps the first finding of each kind. The text follows the file's name and a colon. */
void contents_note(Contents *contents, FindingKind kind, const char *format, ...) G_GNUC_PRINTF(3, 4);
