#include <string.h>

#include "diagnose/cmake_cache.h"
#include "model/compare.h"

enum {
	CUT_VALUE_LEAST = 40, /* a shorter value fits any screen */
};

/* The values under the names that a screen shows, so that both sides have the same. */
static json_t *comparable_values(const CMakeCache *cache, bool cut_names)
{
	json_t *values = json_object();
	const char *name;
	json_t *value;

	json_object_foreach(cache->values, name, value)
		json_object_setn(values, name,
				 MIN(strlen(name), cut_names ? CMAKE_SCREEN_NAME_WIDTH : SIZE_MAX), value);
	return values;
}

/* 1 for CMake's words for true, 0 for its words for false, else -1. */
static int truth_of(const char *value)
{
	static const char *const words[] = { "OFF", "ON", "FALSE", "TRUE", "NO", "YES", "0", "1" };

	for (int i = 0; i < (int)G_N_ELEMENTS(words); i++)
		if (g_ascii_strcasecmp(value, words[i]) == 0)
			return i % 2;
	return -1;
}

static bool is_cut_from(const CMakeCache *cache, const char *value, const char *whole)
{
	return cache->from_screen && strlen(value) >= CUT_VALUE_LEAST && g_str_has_prefix(whole, value);
}

static bool differ(const CMakeCache *old, const char *before, const CMakeCache *new, const char *after)
{
	/* A screen hides the advanced entries that a file has. */
	if (!before || !after)
		return old->from_screen == new->from_screen || (before ? old : new)->from_screen;
	if (truth_of(before) >= 0)
		return truth_of(before) != truth_of(after);
	if (old->from_screen != new->from_screen &&
	    (is_cut_from(old, before, after) || is_cut_from(new, after, before)))
		return false;
	return !g_str_equal(before, after);
}

void cmake_cache_compare(const CMakeCache *old, const CMakeCache *new, const char *kind, json_t *changes)
{
	bool cut_names = old->from_screen != new->from_screen;
	g_autoptr(json_t) before = comparable_values(old, cut_names);
	g_autoptr(json_t) after = comparable_values(new, cut_names);
	g_autoptr(json_t) all = json_array();

	changes_add(all, kind, before, after);
	document_each(change, all)
		if (differ(old, document_string(change, "old"), new, document_string(change, "new")))
			json_array_append(changes, change);
}
