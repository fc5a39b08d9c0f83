/* The errands for files and clones by their URLs. */
#include "agent/errands/errands.h"

#include <string.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/secrets.h"
#include "model/items.h"
#include "recipe/sources.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"

EMBED_FILE(clone_script, "src/agent/errands/clone.sh");

enum {
	TREE_TEXT_LIMIT = 16 * 1024 * 1024
};

json_t *errand_result_new(const char *name, const char *sha256)
{
	g_autofree char *path = store_path(sha256);
	json_t *result = json_object();

	json_array_append_new(
		errand_files_open(result),
		file_entry_new(&(File){ .name = name, .sha256 = sha256, .size = file_size(path) }));
	return result;
}

bool errand_check_digest(const Download *download, const char *path, GError **error)
{
	const char *expected = download->data;
	g_autofree char *found = digest_of_file(path, error);

	return found && (g_str_equal(found, expected) ||
			 error_set(error, ERROR_HOST, "its sha256 is %s, not %s", found, expected));
}

static void download_clear(void *data)
{
	Download *download = data;

	g_strfreev(download->urls);
	g_free((char *)download->alias);
}

/* This machine's own builds remember a source as its URL and, on further lines, its checksums. They trust
 * that alias to have been checked, so an errand reads it and sets another. */
static void share_download(const json_t *item, const Download *download)
{
	const char *alias = errand_alias(item), *url = *download->urls;
	bool is_of_url = alias && url && g_str_has_prefix(alias, url) && alias[strlen(url)] == '\n';
	g_autofree char *sha256 = is_of_url ? alias_find(alias) : NULL;

	if (sha256)
		alias_set(download->alias, sha256, NULL);
}

static bool prepare_download(const ErrandRun *run, const json_t *item, Download *download, GError **error)
{
	*download = (Download){ errand_name(item),
				document_strings(errand_urls(item)),
				.size = MAX(errand_size(item), 0),
				.allow_local = true,
				.optional = errand_is_optional(item),
				.revalidate = errand_revalidates(item) && !errand_is_offline(run->errand),
				.check = errand_sha256(item) ? errand_check_digest : NULL,
				.data = (char *)errand_sha256(item) };
	for (char **url = download->urls; *url; url++)
		if (!permit_has_mirror_of(run->permit, *url) &&
		    !permit_check_source(run->permit, *url, error))
			return false;

	g_autofree char *urls = g_strjoinv(" ", download->urls);
	if (errand_alias(item) || errand_sha256(item))
		download->alias =
			g_strjoin("\n", "errand", urls, errand_sha256(item) ?: "", errand_alias(item), NULL);
	if (download->alias && errand_refreshes(run->errand))
		alias_remove(download->alias);
	else if (download->alias && !errand_sha256(item))
		share_download(item, download);
	if (errand_is_offline(run->errand))
		offline_keep_allowed(download->urls);
	return true;
}

static json_t *describe_outcome(const Download *download, const GError *fault)
{
	json_t *result =
		*download->sha256 ? errand_result_new(download->name, download->sha256) : json_object();

	if (download->has_failed) {
		errand_failure_set(result, fault && !download->optional ? fault->message : NULL);
		errand_differs_set(result, download->differs);
		errand_is_gone_set(result, download->is_gone);
	}
	return result;
}

json_t *errand_downloads(const ErrandRun *run, GError **error)
{
	g_autoptr(GArray) all = g_array_new(FALSE, TRUE, sizeof(Download));
	g_autoptr(json_t) results = json_array();
	g_autoptr(GError) fault = NULL;

	g_array_set_clear_func(all, download_clear);
	g_array_set_size(all, json_array_size(errand_items(run->errand)));
	Download *downloads = (Download *)all->data;
	document_each(item, errand_items(run->errand))
		if (!prepare_download(run, item, &downloads[item_index], error))
			return NULL;
	bool is_explained = download_all(downloads, all->len, run->reporter, &fault);
	for (guint i = 0; i < all->len; i++) {
		json_array_append_new(results, describe_outcome(&downloads[i], fault));
		is_explained |= downloads[i].has_failed && !downloads[i].optional;
	}
	if (is_explained)
		return g_steal_pointer(&results);
	g_propagate_error(error, g_steal_pointer(&fault));
	return NULL;
}

/* A clone lives in the store alone, as a tree. git's packs never change, so a host gets only the new ones. */
static json_t *recall_clone(const char *alias)
{
	g_autofree char *sha256 = alias_find(alias);
	g_autofree char *path = sha256 ? store_path(sha256) : NULL;
	g_autoptr(json_t) result = path ? document_load(path, TREE_TEXT_LIMIT, NULL) : NULL;

	return errands_result_is_whole(result) ? g_steal_pointer(&result) : NULL;
}

static bool remember_clone(const json_t *result, const char *const *aliases, GError **error)
{
	g_autofree char *text = document_format(result);
	g_autofree char *sha256 = store_add_data(text, strlen(text), error);

	for (; sha256 && *aliases; aliases++)
		if (!alias_set(*aliases, sha256, error))
			return false;
	return sha256 != NULL;
}

static json_t *update_clone(const Source *source, const char *wanted, const json_t *earlier, GError **error)
{
	g_autoptr(Scratch) scratch = store_scratch(error);
	g_autofree char *url = source_repository(source);
	g_autofree char *complaint = NULL;

	if (!scratch || !tree_write(errand_files(earlier), scratch, -1, -1, error))
		return NULL;
	const Child clone = { STRINGS("bash", "-c", clone_script, "clone", source->protocol, url, wanted,
				      ERRAND_PLACEHOLDER),
			      scratch };
	int status = child_run(&clone, NULL, &complaint, error);
	if (status > 0) {
		g_autofree char *text =
			g_strdup_printf("cannot fetch %s\n%s", source->url, g_strstrip(complaint));
		g_autofree char *shown = secrets_hide(NULL, text);
		error_set(error, ERROR_FAILED | CAUSE_DOWNLOAD_FAILED,
			  "%.2000s\nCheck the URL, and that %s has a network and %s. It gets none of your "
			  "keys or passwords.",
			  shown, g_get_host_name(), source->protocol);
	}
	json_t *files = status == 0 ? tree_from_folder(scratch, NULL, error) : NULL;
	json_t *result = files ? json_object() : NULL;

	if (result)
		errand_files_set(result, files);
	return result;
}

/* The commit, revision or tag that the source is fixed to, or "". */
static char *find_wanted(const Source *source, const char *pin)
{
	return g_strdup(*pin || !source_is_fixed(source) ? pin : strrchr(source->url, '=') + 1);
}

json_t *errand_clone(const ErrandRun *run, GError **error)
{
	const json_t *item = json_array_get(errand_items(run->errand), 0);
	g_autofree char *entry = g_strconcat("clone::", errand_url(item), NULL);
	g_autoptr(Source) source = source_parse(entry, error);
	g_autofree char *url = source ? source_repository(source) : NULL;

	if (!source || !permit_check_source(run->permit, url, error))
		return NULL;
	g_autofree char *wanted = find_wanted(source, errand_pin(item));
	wanted[strcspn(wanted, "?")] = '\0';
	g_autofree char *latest = g_strjoin("\n", "errand clone", source->protocol, url, NULL);
	g_autofree char *exact = g_strjoin("\n", latest, wanted, NULL);
	bool is_offline = errand_is_offline(run->errand);
	bool never_moves = g_regex_match_simple("^([0-9a-f]{40,64})\\z", wanted, G_REGEX_RAW, 0);
	g_autoptr(json_t) result = never_moves ? recall_clone(exact) : NULL;

	if (result)
		return json_pack("[O]", result);
	g_autoptr(json_t) earlier = recall_clone(latest);
	if (is_offline && !earlier)
		offline_lacks(error, "clone", "%s", url);
	if (is_offline)
		return json_pack("[O]", earlier);
	result = update_clone(source, wanted, earlier, error);
	return result && remember_clone(result, STRINGS(latest, never_moves ? exact : NULL), error)
		       ? json_pack("[O]", result)
		       : NULL;
}
