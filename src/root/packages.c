#include "root/packages.h"

#include "base/child.h"
#include "base/files.h"
#include "model/request.h"
#include "store/download.h"
#include "store/store.h"
#include "store/tree.h"

const json_t *packages_repository(const Profile *profile, const json_t *package)
{
	document_each(repository, json_object_get(profile->document, "repositories"))
		if (g_str_equal(document_text(repository, "name"), document_text(package, "origin")))
			return repository;
	return NULL;
}

/* Takes the servers, and turns each into the file's URL. */
static GStrv join_urls(GStrv urls, const char *name, const char *suffix)
{
	g_autofree char *file = g_uri_escape_string(name, ":+@", FALSE);

	for (char **url = urls; *url; url++) {
		g_autofree char *server = *url;
		*url = g_strconcat(server, g_str_has_suffix(server, "/") ? "" : "/", file, suffix, NULL);
	}
	return urls;
}

GStrv packages_urls(const Profile *profile, const json_t *package, const char *suffix)
{
	return join_urls(document_strings(json_object_get(packages_repository(profile, package), "servers")),
			 document_text(package, "file"), suffix);
}

GStrv packages_archive_urls(const Profile *profile, const char *file)
{
	return join_urls(profile_get_list(profile, "profile", "Archive"), file, "");
}

static void clear_download(void *download)
{
	g_strfreev(((Download *)download)->urls);
}

static bool is_stored(const char *sha256, bool verify)
{
	return verify ? store_verify(sha256) : store_has_sealed(sha256);
}

bool packages_fetch(const RootSource *source, const json_t *packages, bool verify, GError **error)
{
	g_autoptr(GArray) downloads = g_array_new(FALSE, TRUE, sizeof(Download));
	int64_t total = 0;

	g_array_set_clear_func(downloads, clear_download);
	document_each(package, packages) {
		if (is_stored(document_text(package, "sha256"), verify))
			continue;
		Download download = { .name = document_text(package, "file"),
				      .urls = packages_urls(source->profile, package, ""),
				      .expected_sha256 = document_text(package, "sha256"),
				      .size = document_integer(package, "size"),
				      .allow_local = true };
		g_array_append_val(downloads, download);
		total += download.size;
		if (!*download.urls)
			return error_set(error, ERROR_HOST,
					 "the stored copy of %s is corrupt or gone\nRun the command again, "
					 "which sends it anew.",
					 download.name);
	}
	if (!downloads->len)
		return true;
	g_autofree char *size = g_format_size(total);
	reporter_note(source->reporter, "Downloading %u packages (%s)...", downloads->len, size);
	return download_all((Download *)downloads->data, downloads->len, source->reporter, error) ||
	       error_recode(error, ERROR_HOST);
}

json_t *packages_without(const json_t *packages, const json_t *others, const char *key)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *rest = json_array();

	document_each(other, others)
		g_hash_table_add(known, (char *)document_text(other, key));
	document_each(package, packages)
		if (!g_hash_table_contains(known, document_text(package, key)))
			json_array_append(rest, package);
	return rest;
}

bool packages_is_users_own(const json_t *package)
{
	return g_strv_contains(STRINGS(LOCAL_REPOSITORY, INSTALL_ORIGIN), document_text(package, "origin"));
}

json_t *packages_given(const json_t *request)
{
	g_autoptr(json_t) pinned = json_array();
	json_t *tree = json_array();

	document_each(package, request_pinned_installed(request))
		if (packages_is_users_own(package))
			json_array_append_new(pinned,
					      json_pack("{ss sI ss}", "path", document_text(package, "file"),
							"size", (json_int_t)document_integer(package, "size"),
							"sha256", document_text(package, "sha256")));
	tree_overlay(tree, pinned);
	tree_overlay(tree, request_install(request));
	return tree;
}
