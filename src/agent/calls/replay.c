/* Getting hold of what a record names, before its replay starts. */
#include "agent/calls/calls.h"

#include <unistd.h>

#include "base/archives.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/relay.h"
#include "recipe/sources.h"
#include "root/mirror.h"
#include "root/stage0/stage0.h"
#include "store/download.h"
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

static bool copy_entries(ArchiveReader *disk, ArchiveWriter *tar)
{
	ArchiveEntry *entry;
	char block[64 * 1024];
	int status;

	while ((status = archive_read_next_header(disk, &entry)) == ARCHIVE_OK) {
		la_ssize_t size = 0;
		archive_read_disk_descend(disk);
		if (archive_write_header(tar, entry) < ARCHIVE_WARN)
			return false;
		while (archive_entry_size(entry) &&
		       (size = archive_read_data(disk, block, sizeof(block))) > 0)
			if (archive_write_data(tar, block, size) < 0)
				return false;
		if (size < 0)
			return false;
	}
	return status == ARCHIVE_EOF && archive_write_close(tar) == ARCHIVE_OK;
}

/* It changes the process's folder. No link is followed. */
static bool write_clone(const Mirror *mirror, const char *path, GError **error)
{
	g_autoptr(ArchiveReader) disk = archive_read_disk_new();
	g_autoptr(ArchiveWriter) tar = archive_write_new();

	archive_read_disk_set_symlink_physical(disk);
	archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
						     ARCHIVE_READDISK_NO_FFLAGS);
	archive_write_set_format_gnutar(tar);
	if (archive_write_open_filename(tar, path) == ARCHIVE_OK && chdir(mirror->folder) == 0 &&
	    archive_read_disk_open(disk, MIRROR_NAME) == ARCHIVE_OK && copy_entries(disk, tar))
		return true;
	return error_set(error, ERROR_HOST, "cannot pack %s: %s", mirror->folder,
			 archive_error_string(tar) ?: archive_error_string(disk) ?: g_strerror(errno));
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
	g_autoptr(Scratch) scratch = mirror ? store_scratch(error) : NULL;
	g_autofree char *path = scratch ? g_build_filename(scratch, "clone.tar", NULL) : NULL;
	g_autofree char *sha256 =
		path && write_clone(mirror, path, error) ? digest_of_file(path, error) : NULL;
	int64_t size = sha256 ? file_size(path) : 0;

	if (!sha256 || !store_adopt(path, sha256, error))
		return NULL;
	json_t *packed = json_object();
	call_sha256_set(packed, sha256);
	call_size_set(packed, size);
	return packed;
}

json_t *answer_pack(Wire *wire G_GNUC_UNUSED, const json_t *call, GError **error)
{
	return relay_call(pack_mirror, (void *)call, NULL, error);
}
