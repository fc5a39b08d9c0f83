/* Getting hold of what a record names, before its replay starts. */
#include "agent/calls/calls.h"

#include "agent/launch/cluster.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/relay.h"
#include "job/folder.h"
#include "recipe/sources.h"
#include "root/mirror.h"
#include "root/stage0/stage0.h"
#include "store/download.h"
#include "store/folder.h"
#include "store/store.h"

static json_t *download_files(void *call, Reporter *reporter, GError **error)
{
	const json_t *files = call_files(call);
	g_autofree Download *downloads = g_new0(Download, json_array_size(files) + 1);
	g_autoptr(GPtrArray) urls = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);

	files_each(file, files) {
		if (!digest_is_valid(file.sha256) || !json_array_size(call_urls(file.document)))
			continue;
		GStrv own = document_strings(call_urls(file.document));
		downloads[urls->len] = (Download){ file.name,
						   own,
						   file.sha256,
						   file.size,
						   .allow_local = call_is_package(file.document),
						   .optional = true };
		g_ptr_array_add(urls, own);
	}
	return download_all(downloads, urls->len, reporter, error) ? json_true() : NULL;
}

json_t *answer_download(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return relay_call(download_files, (void *)call, NULL, error);
}

static json_t *convert_packages(void *call, Reporter *reporter, GError **error)
{
	g_autoptr(Profile) profile = profile_from_document(call_profile(call), error);
	g_autofree char *database =
		profile ? stage0_provide_packages(profile, call_packages(call), reporter, error) : NULL;

	return database ? json_true() : NULL;
}

json_t *answer_convert(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return relay_call(convert_packages, (void *)call, NULL, error);
}

static json_t *pack_mirror(void *call, Reporter *reporter, GError **error)
{
	g_autofree char *entry = g_strconcat(MIRROR_NAME "::", call_url(call), NULL);
	g_autoptr(Source) source = source_parse(entry, error);
	g_autofree char *url = source ? source_repository(source) : NULL;
	Identity identity;

	if (!source || !identity_load(&identity, error) || !identity_enter(&identity, error))
		return NULL;
	g_autofree char *name = digest_is_valid(call_mirror(call))
					? g_strdup(call_mirror(call))
					: mirror_name(source->protocol, url, &identity);
	g_autoptr(Mirror) mirror = mirror_take(name, url, true, &identity, reporter, error);
	if (mirror && !file_exists(mirror->seal))
		return json_false();
	g_autofree char *sha256 = mirror ? store_add_folder(mirror->folder, MIRROR_NAME, error) : NULL;
	if (!sha256)
		return NULL;
	g_autofree char *path = store_path(sha256);
	json_t *packed = json_object();
	call_sha256_set(packed, sha256);
	call_size_set(packed, file_size(path));
	return packed;
}

json_t *answer_pack(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	g_autoptr(json_t) record =
		job_id_is_valid(call_job(call)) ? job_folder_load(call_job(call), NULL) : NULL;
	g_autoptr(GError) fault = NULL;

	if (!cluster_node_of(record))
		return relay_call(pack_mirror, (void *)call, NULL, error);
	json_t *packed = cluster_ask(cluster_node_of(record), request_launcher(record_request(record)), call,
				     true, &fault);
	/* The mirror has gone with its node. */
	if (error_is(fault, ERROR_INPUT))
		return json_false();
	if (fault)
		g_propagate_error(error, g_steal_pointer(&fault));
	return packed;
}
