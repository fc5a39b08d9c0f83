/* A recipe's source array, read as makepkg reads it. */
#pragma once

#include "base/document.h"
#include "model/options.h"
#include "recipe/checksum.h"
#include "recipe/srcinfo.h"

enum {
	SOURCE_LIMIT = 10000
};

typedef enum {
	SOURCE_LOCAL,	 /* a file name alone */
	SOURCE_DOWNLOAD, /* http, https or ftp */
	SOURCE_VCS,
	SOURCE_OTHER, /* a protocol that only makepkg's DLAGENTS know */
} SourceKind;

typedef struct {
	SourceKind kind;
	char *entry;	/* as the recipe has it */
	char *name;	/* in /srcdest; a plain file name */
	char *label;	/* the name for requests and records, without secrets; from sources_list() */
	char *url;	/* the entry without "name::" */
	char *protocol; /* "git" for git+https, "local" for a file name */
	Checksums sums; /* in lower case; SKIP is left out */
} Source;

void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* One entry, without checksums. One whose name is not a plain file name is bad input. */
Source *source_parse(const char *entry, GError **error);

/* The sources for an architecture, as an array of Source. Of several with one name the first counts.
 * With `checksums`, arrays that are missing or differ in length are bad input. */
GPtrArray *sources_list(const Srcinfo *srcinfo, const char *arch, bool checksums, GError **error);

/* Whether makepkg has a signature to verify among them. */
bool sources_are_signed(const GPtrArray *sources);

bool source_has_checksum(const Source *source);

/* Whether a repository's fragment names something that does not move, such as a tag. */
bool source_is_fixed(const Source *source);

/* What a version control system is asked for: the URL without "git+", the fragment and "?signed". */
char *source_repository(const Source *source);

/* Whether a request's options turn a check off: `flag` is "--skipchecksums" or "--skippgpcheck". */
bool sources_skip_check(const Options *options, const char *flag);
