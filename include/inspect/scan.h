/* One pass over packages, folders and single files, which gathers all that check.h judges. */
#pragma once

#include "inspect/contents.h"

typedef enum {
	COLLECTION_FILES, /* those that were named one by one */
	COLLECTION_FOLDER,
	COLLECTION_PACKAGE,
} CollectionKind;

/* Files that are installed together. */
typedef struct {
	CollectionKind kind;
	char *name;		/* the folder's or the package's; NULL for single files */
	const Machine *machine; /* what its host code should be for, or NULL */
	GPtrArray *files;	/* of GpuFile */
	GPtrArray *indexes;	/* paths of Tensile's indexes */
	/* Packages only. */
	GPtrArray *provides;   /* its own name and those that it provides */
	GPtrArray *depends;    /* at run time, without versions */
	GHashTable *libraries; /* the names of its shared libraries */
	GHashTable *needed;    /* library name -> the first file that needs it */
} Collection;

typedef struct {
	char *path;	 /* within its collection */
	GPtrArray *code; /* of CodeSet; never empty */
	GArray *images;	 /* of CodeImage */
} GpuFile;

typedef struct {
	FindingKind kind;
	const Collection *collection;
	char *path; /* NULL for the collection as a whole */
	char *text;
} ScanFinding;

typedef struct {
	const Machine *machine;
	char *spill_folder;
	bool keeps_images;	/* set by a caller that will load the code */
	GPtrArray *collections; /* the first is that of the single files */
	GPtrArray *findings;
	size_t memory_left;
} Scan;

/* Host code should be for `machine`, or if that is NULL, for the one that its package names. A large file
 * of a package is unpacked into `spill_folder`, one at a time. */
Scan *scan_new(const Machine *machine, const char *spill_folder);
void scan_free(Scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

/* Adds a folder, a package or any other file. Damage becomes findings; a path that cannot be opened is bad
 * input. */
bool scan_path(Scan *scan, const char *path, GError **error);

/* The same for a file that is called `name` in reports. */
bool scan_span(Scan *scan, Span file, const char *name, GError **error);

void scan_add_finding(Scan *scan, FindingKind kind, const Collection *collection, const char *path,
		      const char *format, ...) G_GNUC_PRINTF(5, 6);

/* For the readers of folders and packages. */

Collection *scan_add_collection(Scan *scan, CollectionKind kind, const char *name);

/* Takes in what a name alone tells. Links have nothing else. */
bool scan_add_name(Scan *scan, Collection *collection, const char *path, GError **error);

bool scan_add_file(Scan *scan, Collection *collection, const char *path, Span file, GError **error);
