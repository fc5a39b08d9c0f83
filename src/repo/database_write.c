/* The one writer of pacman's databases. */
#include <string.h>

#include "base/files.h"
#include "repo/archive.h"
#include "repo/database.h"
#include "repo/pieces.h"

typedef struct {
	ArchiveWriter *tar;
	Pieces *pieces; /* where its bytes go, or NULL if libarchive compresses them */
	GHashTable *removed;
	const char *from, *to;
} Writer;

static bool copy_kept(const Writer *writer, ArchiveReader *reader, GError **error)
{
	ArchiveEntry *member;
	int status;

	while ((status = repo_archive_next(reader, &member, writer->from, error)) > 0) {
		g_autofree char *name = repo_db_entry_name(archive_entry_pathname(member));

		if (g_hash_table_contains(writer->removed, name))
			continue;
		if (writer->pieces)
			pieces_begin_member(writer->pieces, name);
		if (archive_write_header(writer->tar, member) < ARCHIVE_WARN ||
		    !tar_copy_data(reader, writer->tar) ||
		    archive_write_finish_entry(writer->tar) < ARCHIVE_WARN)
			return repo_archive_failed(archive_errno(writer->tar) ? writer->tar : reader,
						   ERROR_HOST, writer->from, error);
	}
	return status == 0;
}

/* Without `text`, a folder. */
static bool write_member(const Writer *writer, const RepoPackage *package, const char *name, const char *text)
{
	g_autofree char *path = g_strconcat(package->name, "-", package->version, "/", name, NULL);
	g_autoptr(ArchiveEntry) member = archive_entry_new();
	la_ssize_t size = text ? (la_ssize_t)strlen(text) : 0;

	if (writer->pieces)
		pieces_begin_member(writer->pieces, package->name);
	archive_entry_set_pathname(member, path);
	archive_entry_set_mode(member, text ? AE_IFREG | 0644 : AE_IFDIR | 0755);
	archive_entry_set_size(member, size);
	return archive_write_header(writer->tar, member) >= ARCHIVE_WARN &&
	       (!text || archive_write_data(writer->tar, text, size) == size) &&
	       archive_write_finish_entry(writer->tar) >= ARCHIVE_WARN;
}

static bool write_entries(const Writer *writer, const GPtrArray *entries, bool with_files, GError **error)
{
	for (guint i = 0; i < entries->len; i++) {
		const RepoEntry *entry = entries->pdata[i];

		if (!write_member(writer, entry->package, "", NULL) ||
		    !write_member(writer, entry->package, "desc", entry->package->desc) ||
		    (with_files && !write_member(writer, entry->package, "files", entry->files->str)))
			return repo_archive_failed(writer->tar, ERROR_HOST, writer->to, error);
	}
	return true;
}

static la_ssize_t feed_pieces(struct archive *archive G_GNUC_UNUSED, void *pieces, const void *data,
			      size_t size)
{
	pieces_append(pieces, data, size);
	return (la_ssize_t)size;
}

static bool copy_unpacked(const Writer *writer, GBytes *unpacked, GError **error)
{
	g_autoptr(ArchiveReader) reader = archive_read_new();

	archive_read_support_format_empty(reader);
	archive_read_support_format_tar(reader);
	if (archive_read_open_memory(reader, g_bytes_get_data(unpacked, NULL), g_bytes_get_size(unpacked)) !=
	    ARCHIVE_OK)
		return repo_archive_failed(reader, ERROR_INPUT, writer->from, error);
	return copy_kept(writer, reader, error);
}

static bool open_pieces(Writer *writer, ArchiveReader *reader, GError **error)
{
	archive_write_set_bytes_per_block(writer->tar, 0);
	if (archive_write_open(writer->tar, writer->pieces, NULL, feed_pieces, NULL) != ARCHIVE_OK)
		return repo_archive_failed(writer->tar, ERROR_HOST, writer->to, error);

	g_autoptr(GBytes) unpacked =
		reader ? pieces_take_over(writer->pieces, writer->from, writer->removed) : NULL;
	return unpacked ? copy_unpacked(writer, unpacked, error)
			: !reader || copy_kept(writer, reader, error);
}

static bool open_whole(Writer *writer, ArchiveReader *reader, GError **error)
{
	archive_write_add_filter(writer->tar, reader ? archive_filter_code(reader, 0) : ARCHIVE_FILTER_GZIP);
	/* Only gzip has this option. Without its time stamp, equal content gives equal bytes. */
	archive_write_set_filter_option(writer->tar, "gzip", "timestamp", NULL);
	if (archive_write_open_filename(writer->tar, writer->to) != ARCHIVE_OK)
		return repo_archive_failed(writer->tar, ERROR_HOST, writer->to, error);
	return !reader || copy_kept(writer, reader, error);
}

bool repo_db_rewrite(const char *from, const char *to, GHashTable *removed, const GPtrArray *entries,
		     bool with_files, GError **error)
{
	g_autoptr(ArchiveReader) reader = NULL;

	if (from && file_size(from) >= 0 && !(reader = repo_archive_open(from, error)))
		return false;

	bool is_pieced = from && (!reader || archive_filter_code(reader, 0) == ARCHIVE_FILTER_GZIP);
	g_autoptr(Pieces) pieces = is_pieced ? pieces_new() : NULL;
	g_autoptr(ArchiveWriter) tar = archive_write_new();
	Writer writer = { tar, pieces, removed, from, to };

	archive_write_set_format_pax_restricted(tar);
	if (!(pieces ? open_pieces : open_whole)(&writer, reader, error) ||
	    !write_entries(&writer, entries, with_files, error))
		return false;
	if (pieces)
		return pieces_save(pieces, to, error);
	return archive_write_close(tar) == ARCHIVE_OK || repo_archive_failed(tar, ERROR_HOST, to, error);
}

bool repo_db_write(const GPtrArray *packages, const char *path, GError **error)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < packages->len; i++)
		g_ptr_array_add(entries, g_memdup2(&(RepoEntry){ packages->pdata[i] }, sizeof(RepoEntry)));
	return repo_db_rewrite(NULL, path, NULL, entries, false, error);
}
