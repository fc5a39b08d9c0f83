#include "root/packages.h"

#include "base/archives.h"
#include "base/child.h"
#include "model/items.h"
#include "model/request.h"
#include "store/download.h"
#include "store/errands.h"
#include "store/offline.h"
#include "store/store.h"
#include "store/tree.h"
#include <string.h>

const json_t *packages_repository(const Profile *profile, const json_t *package)
{
	document_each(repository, profile_repositories(profile->document))
		if (g_str_equal(repository_name(repository), package_origin(package)))
			return repository;
	return NULL;
}

/* Takes the servers, and turns each into the file's URL. */
static GStrv join_urls(const Profile *profile, GStrv urls, const char *name, const char *suffix)
{
	g_autofree char *file = g_uri_escape_string(name, ":+@", FALSE);

	for (char **url = urls; *url; url++) {
		g_autofree char *server = *url;
		*url = g_strconcat(server, g_str_has_suffix(server, "/") ? "" : "/", file, suffix, NULL);
	}
	return profile->is_offline ? offline_keep_allowed(urls) : urls;
}

GStrv packages_urls(const Profile *profile, const json_t *package, const char *suffix)
{
	return join_urls(profile, document_strings(repository_servers(packages_repository(profile, package))),
			 package_from_json(package).file, suffix);
}

GStrv packages_archive_urls(const Profile *profile, const char *file)
{
	return join_urls(profile, profile_get_list(profile, "profile", "Archive"), file, "");
}

static void clear_download(void *download)
{
	g_strfreev(((Download *)download)->urls);
}

static bool say_corrupt(const char *file, GError **error)
{
	return error_set(
		error, ERROR_HOST,
		"the stored copy of %s is corrupt or gone\nRun the command again, which sends it anew.",
		file);
}

static bool is_stored(const char *sha256, bool verify)
{
	return verify ? store_verify(sha256) : store_has_sealed(sha256);
}

json_t *packages_errand_item(const Package *package)
{
	Package bare = *package;

	bare.document = json_object();
	package_store(&bare);
	return bare.document;
}

static bool fetch_by_errand(const RootSource *source, const json_t *packages, bool verify, GError **error)
{
	g_autoptr(json_t) items = json_array();

	packages_each(package, packages) {
		if (is_stored(package.sha256, verify))
			errands_keep(package.sha256);
		else if (packages_is_users_own(package.document))
			return say_corrupt(package.file, error);
		else
			json_array_append_new(items, packages_errand_item(&package));
	}
	g_autoptr(json_t) results = errands_ask(ERRAND_PACKAGES, source->profile->arch, items, false, error);
	return results != NULL;
}

bool packages_fetch(const RootSource *source, const json_t *packages, bool verify, GError **error)
{
	g_autoptr(GArray) downloads = g_array_new(FALSE, TRUE, sizeof(Download));
	g_autoptr(GError) lacking = NULL;
	int64_t total = 0;

	if (errands_current())
		return fetch_by_errand(source, packages, verify, error);
	g_array_set_clear_func(downloads, clear_download);
	packages_each(package, packages) {
		if (is_stored(package.sha256, verify))
			continue;
		Download download = { .name = package.file,
				      .urls = packages_urls(source->profile, package.document, ""),
				      .expected_sha256 = package.sha256,
				      .size = package.size,
				      .allow_local = true };
		g_array_append_val(downloads, download);
		total += download.size;
		if (!*download.urls && source->profile->is_offline &&
		    !packages_is_users_own(package.document))
			offline_lacks(&lacking, "package", "%s %s", package.name, package.version);
		else if (!*download.urls)
			return say_corrupt(download.name, error);
	}
	if (lacking) {
		g_propagate_error(error, g_steal_pointer(&lacking));
		return false;
	}
	if (!downloads->len)
		return true;
	if (source->make_room)
		source->make_room(total, source->reporter);
	g_autofree char *size = g_format_size(total);
	reporter_note(source->reporter, "Downloading %u packages (%s)...", downloads->len, size);
	return download_all((Download *)downloads->data, downloads->len, source->reporter, error) ||
	       error_recode(error, ERROR_HOST);
}

json_t *packages_without(const json_t *packages, const json_t *others, PackageMatch match)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *rest = json_array();

	packages_each(other, others)
		g_hash_table_add(known, (char *)(match == BY_NAME ? other.name : other.sha256));
	packages_each(package, packages)
		if (!g_hash_table_contains(known, match == BY_NAME ? package.name : package.sha256))
			json_array_append(rest, package.document);
	return rest;
}

bool packages_is_users_own(const json_t *package)
{
	return g_strv_contains(STRINGS(LOCAL_REPOSITORY, INSTALL_ORIGIN), package_origin(package));
}

json_t *packages_given(const json_t *request)
{
	g_autoptr(json_t) pinned = json_array();
	json_t *tree = json_array();

	packages_each(package, request_pinned_installed(request))
		if (packages_is_users_own(package.document))
			json_array_append_new(pinned, file_entry_new(&(File){ .name = package.file,
									      .sha256 = package.sha256,
									      .size = package.size }));
	tree_overlay(tree, pinned);
	tree_overlay(tree, request_install(request));
	return tree;
}

static bool copy_entries(ArchiveReader *from, ArchiveWriter *to)
{
	ArchiveEntry *entry;
	bool has_list = false, has_description = false;
	int status;

	while ((status = archive_read_next_header(from, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN) {
		const char *name = archive_entry_pathname(entry);
		bool is_metadata = name && name[0] == '.' && !strchr(name, '/');

		/* libalpm takes the list of files from .MTREE, and without one from the headers. */
		if (!is_metadata && has_list && has_description)
			return true;
		has_list |= g_strcmp0(name, ".MTREE") == 0;
		has_description |= g_strcmp0(name, ".PKGINFO") == 0;
		if (!is_metadata) {
			archive_entry_set_size(entry, 0);
			archive_entry_sparse_clear(entry);
		}
		if (archive_write_header(to, entry) < ARCHIVE_WARN ||
		    (is_metadata && !tar_copy_data(from, to)))
			return false;
	}
	return status == ARCHIVE_EOF;
}

bool metadata_extract(const char *package, const char *output, GError **error)
{
	g_autoptr(ArchiveReader) from = archive_read_new();
	g_autoptr(ArchiveWriter) to = archive_write_new();

	archive_write_set_format_pax_restricted(to);
	return (tar_open(from, package) && archive_write_open_filename(to, output) == ARCHIVE_OK &&
		copy_entries(from, to) && archive_write_close(to) == ARCHIVE_OK) ||
	       error_set(error, ERROR_HOST, "cannot copy the metadata of %s: %s", package,
			 archive_error_string(archive_errno(to) ? to : from));
}
