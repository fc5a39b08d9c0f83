/* Debian's package lists ("Packages" files), and what their fields mean to pacman. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
	char *name;
	char *version;
	char *summary;
	char *homepage;
	char *sha256; /* of the .deb */
	int64_t size;
	bool is_portable;    /* Architecture: all */
	GStrv needs;	     /* every name in Pre-Depends and Depends, alternatives included */
	GStrv provides;	     /* names alone */
	char *provides_text; /* the field as it stands */
	char *multi_arch;
	char *source; /* the name of its source package */
	GStrv conflicts;
	bool is_library; /* of the section for run-time libraries */
} DebianPackage;

typedef struct DebianIndex DebianIndex;

DebianIndex *debian_index_new(void);
void debian_index_free(DebianIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebianIndex, debian_index_free)

/* Adds a list, and keeps a reference to its text. */
void debian_index_add(DebianIndex *index, GBytes *list);

/* The package of that name and version (NULL: the last listed), or NULL. The index owns it. No text in it
 * holds a line break, and its name and digest are valid. */
const DebianPackage *debian_index_find(DebianIndex *index, const char *name, const char *version);

/* The package that provides a virtual name, if there is exactly one. */
const DebianPackage *debian_index_sole_provider(DebianIndex *index, const char *name);

/* These return DebianPackages, sorted by name, with numbers in order of size. */
GPtrArray *debian_index_built_from(DebianIndex *index, const char *source);
GPtrArray *debian_index_search(DebianIndex *index, const char *prefix, const char *regex);

/* The names in a field such as "a (>= 1), b:any | c". */
GStrv debian_relation_names(const char *field);

bool debian_name_is_valid(const char *name);

/* A legal "pkgver-pkgrel" whose pkgver is the upstream release: Debian's epoch, its marks on repacked
 * sources and its rebuild count are left out. */
char *debian_version_for_pacman(const char *version);
