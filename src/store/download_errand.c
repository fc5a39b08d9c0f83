#include "store/download_errand.h"

#include "base/secrets.h"
#include "store/errands.h"
#include "store/store.h"

static json_t *item_of(const Download *download)
{
	json_t *item = json_object();

	errand_name_set(item, download->name);
	errand_urls_set(item,
			download->urls ? document_new_strings((const char *const *)download->urls) : NULL);
	errand_sha256_set(item, download->expected_sha256);
	errand_size_set(item, download->size);
	errand_alias_set(item, download->alias);
	errand_revalidates_set(item, download->revalidate);
	errand_is_optional_set(item, download->optional);
	return item;
}

static const char *file_of(const json_t *result)
{
	return errand_sha256(json_array_get(errand_files(result), 0));
}

static bool fails_check(const Download *download, const json_t *result, GError **error)
{
	g_autofree char *path = file_of(result) && download->check ? store_path(file_of(result)) : NULL;

	return path && !download->check(download, path, error);
}

/* Only this side can run the check. A file that fails it may be one that the driver has kept for too long. */
static bool take_result(Download *download, json_t *item, json_t *first, GError **error)
{
	g_autoptr(GError) difference = NULL;
	bool is_doubtful = fails_check(download, first, NULL);
	g_autoptr(json_t) result =
		is_doubtful ? errands_ask_one(ERRAND_DOWNLOADS, NULL, json_incref(item), true, error)
			    : json_incref(first);

	if (!result)
		return false;
	if (file_of(result) && !(is_doubtful && fails_check(download, result, &difference))) {
		g_strlcpy(download->sha256, file_of(result), sizeof(download->sha256));
		return !download->alias || alias_set(download->alias, download->sha256, error);
	}
	/* One without a failure of its own was given up for another's. */
	download->has_failed = download->optional || difference || errand_failure(result);
	download->differs = difference || errand_differs(result);
	download->is_gone = errand_is_gone(result);
	if (download->optional || !download->has_failed)
		return true;
	if (!difference)
		return error_set(error, ERROR_HOST, "%s", errand_failure(result));
	g_autofree char *url = secrets_hide(NULL, *download->urls);
	return error_set(error, ERROR_HOST,
			 "%s does not match its checksum\n%s: %s\n" DOWNLOAD_DIFFERS_ADVICE, download->name,
			 url, difference->message);
}

bool download_by_errand(const GQueue *downloads, GError **error)
{
	g_autoptr(json_t) items = json_array();
	const GList *link;

	for (link = downloads->head; link; link = link->next)
		json_array_append_new(items, item_of(link->data));
	g_autoptr(json_t) results = errands_ask(ERRAND_DOWNLOADS, NULL, items, false, error);
	link = downloads->head;
	for (size_t i = 0; results && link; i++, link = link->next)
		if (!take_result(link->data, json_array_get(items, i), json_array_get(results, i), error))
			return false;
	return results != NULL;
}
