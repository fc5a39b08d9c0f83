#include "recipe/srcinfo_cache.h"

#include "base/document.h"
#include "base/files.h"
#include "base/paths.h"
#include "recipe/srcinfo.h"

#define AREA "describe"

char *srcinfo_cache_find(const char *key)
{
	g_autofree char *path = paths_cache(AREA, key, NULL);
	g_autoptr(json_t) answer = document_load(path, 4 * SRCINFO_SIZE_LIMIT, NULL);

	return g_strdup(document_string(answer, "lasting"));
}

/* describe.sh adds this line. */
bool srcinfo_is_volatile(const char *text)
{
	return g_str_has_suffix(text, "\n# volatile\n");
}

bool srcinfo_cache_add(const char *key, const char *text, GError **error)
{
	g_autofree char *folder = paths_cache(AREA, NULL);
	g_autofree char *path = paths_cache(AREA, key, NULL);
	/* As JSON, so that a file cut short by a power failure is not taken for an answer. */
	g_autoptr(json_t) answer = json_pack("{ss}", "lasting", text);
	g_autofree char *json = document_format(answer);

	return srcinfo_is_volatile(text) ||
	       (folder_make(folder, error) && file_write(path, json, -1, 0600, error));
}
