/* libarchive's objects, owned by their scope. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>
#include <stdbool.h>

typedef struct archive ArchiveReader;
typedef struct archive ArchiveWriter;
typedef struct archive_entry ArchiveEntry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveReader, archive_read_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveWriter, archive_write_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArchiveEntry, archive_entry_free)

/* Opens a tar archive with any compression. If that fails, the reader has the cause. */
static inline bool tar_open(ArchiveReader *reader, const char *path)
{
	archive_read_support_filter_all(reader);
	archive_read_support_format_tar(reader);
	return archive_read_open_filename(reader, path, 128 * 1024) == ARCHIVE_OK;
}

/* Copies the content of the reader's current entry. */
static inline bool tar_copy_data(ArchiveReader *reader, ArchiveWriter *writer)
{
	char block[64 * 1024];
	la_ssize_t size;

	while ((size = archive_read_data(reader, block, sizeof(block))) > 0)
		if (archive_write_data(writer, block, size) != size)
			return false;
	return size == 0;
}
