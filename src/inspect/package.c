#include "inspect/formats.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "recipe/dependency.h"
#include "store/tree.h"

#define DEB_MAGIC (AR_MAGIC "debian-binary")

enum {
	BLOCK_BYTES = 128 * 1024,
	/* A file up to this size is never written out. */
	BUFFER_BYTES = 1024 * 1024,
	TAR_MAGIC_OFFSET = 257,
	PKGINFO_LIST_LIMIT = 4096,
};

typedef struct {
	Scan *scan;
	Collection *collection;
	struct archive *archive;
	Span file;
	uint64_t position; /* in `file` */
	int64_t unpacked;
	uint8_t block[BLOCK_BYTES], buffer[BUFFER_BYTES];
} Reader;

bool package_has_name(const char *path)
{
	const char *tar = g_strrstr(path, ".pkg.tar");

	if (tar && !strchr(tar, '/'))
		return strrchr(tar, '.') <= tar + strlen(".pkg.tar");
	return g_str_has_suffix(path, ".deb") || g_str_has_suffix(path, ".whl");
}

static bool has_magic_at(Span file, uint64_t offset, const char *magic)
{
	uint8_t bytes[sizeof(DEB_MAGIC)];

	return span_read(file, offset, bytes, strlen(magic), "a magic", NULL) &&
	       bytes_start_with(bytes, strlen(magic), magic);
}

bool package_has_magic(Span file)
{
	static const char *const magics[] = {
		"\x28\xb5\x2f\xfd", /* zstd */
		"\xfd\x37zXZ",
		"\x1f\x8b",	    /* gzip */
		"\x04\x22\x4d\x18", /* lz4 */
		"BZh",
		"LZIP",
		"PK\3\4",
		DEB_MAGIC,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
		if (has_magic_at(file, 0, magics[i]))
			return true;
	return has_magic_at(file, TAR_MAGIC_OFFSET, "ustar");
}

static la_ssize_t supply(struct archive *archive, void *data, const void **block)
{
	Reader *reader = data;
	size_t size = MIN(BLOCK_BYTES, reader->file.size - reader->position);
	g_autoptr(GError) fault = NULL;

	if (!span_read(reader->file, reader->position, reader->block, size, "the archive", &fault)) {
		archive_set_error(archive, EIO, "%s", fault->message);
		return ARCHIVE_FATAL;
	}
	reader->position += size;
	*block = reader->block;
	return (la_ssize_t)size;
}

static bool fail(Reader *reader, GError **error)
{
	const char *cause = archive_error_string(reader->archive);

	return error_set(error, ERROR_INPUT, "the archive cannot be read to its end (%s)",
			 cause ? cause : "it is corrupt");
}

/* Fills the buffer from `*size` up to `limit`, or until the member ends. */
static bool fill(Reader *reader, size_t *size, size_t limit, GError **error)
{
	while (*size < limit) {
		la_ssize_t count = archive_read_data(reader->archive, reader->buffer + *size, limit - *size);
		if (count < 0)
			return fail(reader, error);
		if (count == 0)
			break;
		*size += count;
		reader->unpacked += count;
	}
	return reader->unpacked <= TREE_SIZE_LIMIT ||
	       error_set(error, ERROR_INPUT, "it unpacks to more than the limit of %d GiB",
			 (int)(TREE_SIZE_LIMIT >> 30));
}

static bool is_blank(const uint8_t *bytes, size_t size)
{
	return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* An ELF file's section table comes last and points backwards, so a stream will not do. */
static bool scan_large_member(Reader *reader, const char *path, GError **error)
{
	g_auto(Fd) fd = spill_file_open(reader->scan->spill_folder, error);
	g_autoptr(FileSource) source = NULL;
	off_t total = 0;

	if (fd < 0)
		return false;
	for (size_t size = BUFFER_BYTES; size > 0;) {
		total += (off_t)size;
		if (is_blank(reader->buffer, size)
			    ? ftruncate(fd, total) < 0 || lseek(fd, total, SEEK_SET) < 0
			    : !fd_write_all(fd, reader->buffer, size))
			return error_set_errno(error, ERROR_HOST, "cannot unpack %s into %s", path,
					       reader->scan->spill_folder);
		size = 0;
		if (!fill(reader, &size, BUFFER_BYTES, error))
			return false;
	}
	return scan_add_file(reader->scan, reader->collection, path, span_of_file(&source, fd, total), error);
}

static void read_pkginfo_line(Reader *reader, const char *key, const char *value)
{
	Collection *collection = reader->collection;
	GPtrArray *list = NULL;

	if (g_str_equal(key, "arch") && !reader->scan->machine)
		collection->machine = machine_find(value);
	else if (g_str_equal(key, "pkgname") || g_str_equal(key, "provides"))
		list = collection->provides;
	else if (g_str_equal(key, "depend"))
		list = collection->depends;
	if (list && list->len < PKGINFO_LIST_LIMIT && strlen(value) <= NAME_MAX)
		g_ptr_array_add(list, dependency_name(value));
}

static bool read_pkginfo(Reader *reader, GError **error)
{
	char *text = (char *)reader->buffer;
	size_t size = 0;

	if (!fill(reader, &size, BUFFER_BYTES - 1, error))
		return false;
	text[size] = '\0';
	for (char *line; (line = strsep(&text, "\n"));) {
		char *key = strsep(&line, "=");
		if (line)
			read_pkginfo_line(reader, g_strstrip(key), g_strstrip(line));
	}
	return true;
}

/* Reads on without keeping anything, so that the limit holds for every member. */
static bool skip_member(Reader *reader, GError **error)
{
	for (size_t size = BUFFER_BYTES; size == BUFFER_BYTES;) {
		size = 0;
		if (!fill(reader, &size, BUFFER_BYTES, error))
			return false;
	}
	return true;
}

static bool scan_member(Reader *reader, struct archive_entry *entry, GError **error)
{
	const char *path = archive_entry_pathname(entry);
	MemorySource memory;
	size_t size = 0;

	if (!path)
		path = "(a file whose name cannot be read)";
	while (g_str_has_prefix(path, "./") || *path == '/')
		path++;
	if (archive_entry_size(entry) > TREE_SIZE_LIMIT)
		return error_set(error, ERROR_INPUT, "%s is larger than the limit of %d GiB", path,
				 (int)(TREE_SIZE_LIMIT >> 30));
	if (archive_entry_filetype(entry) == AE_IFDIR)
		return true;
	if (g_str_equal(path, ".PKGINFO"))
		return read_pkginfo(reader, error);
	if (!scan_add_name(reader->scan, reader->collection, path, error) ||
	    !fill(reader, &size, BUFFER_BYTES, error))
		return false;
	if (!contents_is_known(reader->buffer, size))
		return size < BUFFER_BYTES || skip_member(reader, error);
	if (size == BUFFER_BYTES)
		return scan_large_member(reader, path, error);
	return scan_add_file(reader->scan, reader->collection, path,
			     span_of_memory(&memory, reader->buffer, size), error);
}

static bool scan_members(Reader *reader, GError **error)
{
	struct archive *archive = reader->archive;
	struct archive_entry *entry;
	int status;

	/* Not "all": for some filters libarchive would start other programs. */
	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_lz4(archive);
	archive_read_support_filter_lzip(archive);
	archive_read_support_filter_compress(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip_streamable(archive);
	if (archive_read_open(archive, reader, NULL, supply, NULL) != ARCHIVE_OK)
		return fail(reader, error);
	/* A warning is about a name that the locale cannot spell. */
	while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN)
		if (!scan_member(reader, entry, error))
			return false;
	return status == ARCHIVE_EOF || fail(reader, error);
}

static bool find_deb_data(void *data, Span member, const char *name, G_GNUC_UNUSED GError **error)
{
	if (g_str_has_prefix(name, "data.tar"))
		*(Span *)data = member;
	return true;
}

bool package_scan(Scan *scan, Span file, const char *name, GError **error)
{
	g_autofree Reader *reader = g_new0(Reader, 1);
	g_autoptr(GError) fault = NULL;

	reader->scan = scan;
	reader->collection = scan_add_collection(scan, COLLECTION_PACKAGE, name);
	reader->archive = archive_read_new();
	reader->file = file;
	bool ok =
		(!has_magic_at(file, 0, DEB_MAGIC) || ar_each(file, find_deb_data, &reader->file, &fault)) &&
		scan_members(reader, &fault);
	archive_read_free(reader->archive);
	if (ok)
		return true;
	if (error_is(fault, ERROR_INPUT)) {
		scan_add_finding(scan, FINDING_DAMAGED, reader->collection, NULL, "%s", fault->message);
		return true;
	}
	g_propagate_error(error, g_steal_pointer(&fault));
	return false;
}
