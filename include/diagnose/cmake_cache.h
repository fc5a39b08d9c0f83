/* CMake caches: a CMakeCache.txt, the output of `cmake -L`, or ccmake's screen, even with its line breaks
 * turned into spaces. */
#pragma once

#include "base/document.h"

enum {
	CMAKE_CACHE_SIZE_LIMIT = 16 << 20,
	CMAKE_SCREEN_NAME_WIDTH = 30, /* ccmake cuts longer names */
};

typedef struct {
	json_t *values;	  /* name -> value, without CMake's internal entries */
	bool from_screen; /* names and values may be cut, and advanced entries are absent */
} CMakeCache;

/* Judges by the start of a text. */
bool cmake_cache_recognise(const char *head);

CMakeCache *cmake_cache_parse(const char *text);
void cmake_cache_free(CMakeCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CMakeCache, cmake_cache_free)

/* Fills in a diagnosis: `gpu_targets`, and `warnings` of {"kind", "text", "name", "value"}. */
void cmake_cache_examine(const CMakeCache *cache, json_t *diagnosis);

/* Appends {"kind", "name", "old", "new"} for each entry that differs. A side that lacks it has null. */
void cmake_cache_compare(const CMakeCache *old, const CMakeCache *new, const char *kind, json_t *changes);
