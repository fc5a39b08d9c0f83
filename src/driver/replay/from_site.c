#include "driver/replay/from_site.h"

#include <string.h>

#include "base/digest.h"
#include "model/public_record.h"
#include "store/download.h"
#include "store/store.h"

bool site_address_recognise(const char *text)
{
	return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://");
}

static json_t *download_record(const char *address, Reporter *reporter, GError **error)
{
	g_auto(GStrv) urls = strings_join(STRINGS(address), NULL);
	Download download = { .name = "the record", .urls = urls };

	if (!download_all(&download, 1, reporter, error))
		return NULL;
	g_autofree char *path = store_path(download.sha256);
	g_autofree char *shown = secrets_hide(NULL, address);
	json_t *record = record_load(path, NULL);
	if (!record)
		error_set(error, ERROR_INPUT,
			  "%s is not a record that this pkgferry reads\nCopy the command from the package's "
			  "page, or upgrade pkgferry.",
			  shown);
	return record;
}

/* A file that the site has lost may still be found elsewhere, and is named later if not. */
static bool download_offered(const json_t *offered, const char *address, Reporter *reporter, GError **error)
{
	g_autofree char *record = g_strndup(address, strcspn(address, "?#"));
	g_autofree char *folder = g_path_get_dirname(record);
	g_autofree Download *downloads = g_new0(Download, json_array_size(offered) + 1);
	g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	files_each(file, offered) {
		if (!digest_is_valid(file.sha256))
			continue;
		g_autofree char *url = g_strconcat(folder, "/", file.sha256, NULL);
		GStrv urls = strings_join(STRINGS(url), NULL);
		downloads[lists->len] = (Download){ .name = file.name,
						    .urls = urls,
						    .expected_sha256 = file.sha256,
						    .size = file.size,
						    .optional = true };
		g_ptr_array_add(lists, urls);
	}
	return download_all(downloads, lists->len, reporter, error);
}

static void store_offered(const json_t *offered, const char *record)
{
	g_autofree char *folder = g_path_get_dirname(record);

	files_each(file, offered) {
		g_autofree char *path =
			digest_is_valid(file.sha256) ? g_build_filename(folder, file.sha256, NULL) : NULL;
		if (path && !store_has(file.sha256) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
			g_free(store_add_file(path, NULL));
	}
}

json_t *site_record_load(const char *place, Reporter *reporter, GError **error)
{
	bool is_remote = site_address_recognise(place);
	g_autoptr(json_t) record =
		is_remote ? download_record(place, reporter, error) : record_load(place, error);

	if (!is_remote)
		store_offered(record_offered(record), place);
	else if (record_offered(record) && !download_offered(record_offered(record), place, reporter, error))
		return NULL;
	return g_steal_pointer(&record);
}
