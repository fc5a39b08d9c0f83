/* .PKGINFO and .MTREE come first in a package but are known last. So the files are compressed into one
 * zstd frame as they pass, and a frame with the metadata is put in front: unpacked, they are one tar. */
#include "root/stage0/package.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/digest.h"
#include "base/files.h"
#include "root/stage0/stage0.h"
#include "store/store.h"

enum {
	TAR_END_SIZE = 1024,
	CHUNK_SIZE = 128 * 1024,
};

struct PackageWriter {
	char *folder;
	char *body_path;
	ArchiveWriter *body;
	GString *mtree;
	GHashTable *keywords; /* path to its line in the mtree, for hard links to repeat */
	int64_t installed_size;
	int64_t newest;
	char chunk[CHUNK_SIZE];
};

void stage0_package_free(Stage0Package *package)
{
	g_free(package->name);
	g_free(package->version);
	g_ptr_array_unref(package->fixups);
	g_ptr_array_unref(package->depends);
	g_ptr_array_unref(package->provides);
	json_decref(package->made);
	g_free(package);
}

static const char *summary_of(const Stage0Package *package)
{
	return package->debian ? package->debian->summary : "Ties Debian's packages into a pacman root";
}

ArchiveEntry *stage0_entry_new(const char *path, mode_t mode, int64_t size)
{
	ArchiveEntry *entry = archive_entry_new();

	archive_entry_copy_pathname(entry, path);
	archive_entry_set_mode(entry, mode);
	archive_entry_set_size(entry, size);
	return entry;
}

static la_ssize_t append_bytes(ArchiveWriter *archive G_GNUC_UNUSED, void *bytes, const void *data,
			       size_t size)
{
	g_byte_array_append(bytes, data, size);
	return size;
}

static ArchiveWriter *memory_writer_new(GByteArray *bytes, int format, bool compressed)
{
	ArchiveWriter *archive = archive_write_new();

	archive_write_set_format(archive, format);
	if (compressed) {
		archive_write_add_filter_gzip(archive);
		archive_write_set_filter_option(archive, "gzip", "timestamp", NULL);
	}
	archive_write_set_bytes_per_block(archive, 0);
	archive_write_open(archive, bytes, NULL, append_bytes, NULL);
	return archive;
}

static void add_data(ArchiveWriter *tar, const char *path, const void *data, size_t size)
{
	g_autoptr(ArchiveEntry) entry = stage0_entry_new(path, S_IFREG | 0644, size);

	archive_write_header(tar, entry);
	archive_write_data(tar, data, size);
}

static bool fail_to_write(const PackageWriter *writer, GError **error)
{
	int cause = archive_errno(writer->body);
	const char *reason = cause > 0 ? g_strerror(cause) : archive_error_string(writer->body);

	return error_set(error, ERROR_HOST | error_cause_in(reason), "cannot write %s: %s", writer->body_path,
			 reason);
}

PackageWriter *package_writer_new(const char *folder, GError **error)
{
	g_autoptr(PackageWriter) writer = g_new0(PackageWriter, 1);

	writer->folder = g_strdup(folder);
	writer->body_path = g_build_filename(folder, "body", NULL);
	writer->mtree = g_string_new("#mtree\n");
	writer->keywords = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	writer->body = archive_write_new();
	/* GNU's format takes names as bytes, whatever the locale. */
	archive_write_set_format_gnutar(writer->body);
	if (archive_write_add_filter_zstd(writer->body) < ARCHIVE_WARN ||
	    archive_write_set_filter_option(writer->body, "zstd", "compression-level", "1") != ARCHIVE_OK ||
	    archive_write_open_filename(writer->body, writer->body_path) != ARCHIVE_OK) {
		fail_to_write(writer, error);
		return NULL;
	}
	return g_steal_pointer(&writer);
}

void package_writer_free(PackageWriter *writer)
{
	archive_write_free(writer->body);
	g_hash_table_unref(writer->keywords);
	g_string_free(writer->mtree, TRUE);
	g_free(writer->body_path);
	g_free(writer->folder);
	g_free(writer);
}

static void append_escaped(GString *text, const char *name)
{
	for (; *name; name++)
		if (g_ascii_isgraph(*name) && !strchr("#=\\", *name))
			g_string_append_c(text, *name);
		else
			g_string_append_printf(text, "\\%03o", (unsigned char)*name);
}

static char *mtree_keywords(ArchiveEntry *entry, const Digest *content)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "time=%lld.0 mode=%o uid=%lld gid=%lld ", (long long)archive_entry_mtime(entry),
			archive_entry_perm(entry), (long long)archive_entry_uid(entry),
			(long long)archive_entry_gid(entry));
	if (archive_entry_filetype(entry) == AE_IFDIR) {
		g_string_append(text, "type=dir");
	} else if (archive_entry_filetype(entry) == AE_IFLNK) {
		g_string_append(text, "type=link link=");
		append_escaped(text, archive_entry_symlink(entry));
	} else {
		g_autofree char *sha256 = digest_hex(content);
		g_string_append_printf(text, "type=file size=%lld sha256digest=%s",
				       (long long)archive_entry_size(entry), sha256);
	}
	return g_string_free(text, FALSE);
}

static bool write_content(PackageWriter *writer, const void *data, size_t size, Digest *digest,
			  GError **error)
{
	digest_add(digest, data, size);
	writer->installed_size += size;
	return archive_write_data(writer->body, data, size) >= 0 || fail_to_write(writer, error);
}

static bool copy_content(PackageWriter *writer, ArchiveReader *source, Digest *digest, GError **error)
{
	la_ssize_t size;

	while ((size = archive_read_data(source, writer->chunk, sizeof(writer->chunk))) > 0)
		if (!write_content(writer, writer->chunk, size, digest, error))
			return false;
	return size == 0 || error_set(error, ERROR_HOST, "%s", archive_error_string(source));
}

static bool add_entry(PackageWriter *writer, ArchiveEntry *entry, ArchiveReader *source, const void *data,
		      GError **error)
{
	g_autofree char *path = g_strdup(archive_entry_pathname(entry));
	const char *original = archive_entry_hardlink(entry);
	const char *shared = original ? g_hash_table_lookup(writer->keywords, original) : NULL;
	g_autoptr(Digest) digest = digest_new();

	if (g_hash_table_contains(writer->keywords, path))
		return true;
	if (original && !shared)
		return error_set(error, ERROR_HOST, "%s is a hard link to %s, which is left out", path,
				 original);
	if (archive_write_header(writer->body, entry) < ARCHIVE_WARN)
		return fail_to_write(writer, error);
	if (!original && archive_entry_filetype(entry) == AE_IFREG &&
	    !(source ? copy_content(writer, source, digest, error)
		     : write_content(writer, data, archive_entry_size(entry), digest, error)))
		return false;

	char *keywords = shared ? g_strdup(shared) : mtree_keywords(entry, digest);
	g_string_append(writer->mtree, "./");
	append_escaped(writer->mtree, path);
	g_string_append_printf(writer->mtree, " %s\n", keywords);
	g_hash_table_insert(writer->keywords, g_steal_pointer(&path), keywords);
	writer->newest = MAX(writer->newest, archive_entry_mtime(entry));
	return true;
}

bool package_writer_add(PackageWriter *writer, ArchiveEntry *entry, ArchiveReader *source, const void *data,
			GError **error)
{
	const char *path = archive_entry_pathname(entry);

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		g_autofree char *name = g_strndup(path, slash - path);
		if (g_hash_table_contains(writer->keywords, name))
			continue;
		g_autoptr(ArchiveEntry) folder = stage0_entry_new(name, S_IFDIR | 0755, 0);
		if (!add_entry(writer, folder, NULL, NULL, error))
			return false;
	}
	return add_entry(writer, entry, source, data, error);
}

static GString *package_info(const PackageWriter *writer, const Stage0Package *package)
{
	const DebianPackage *debian = package->debian;
	GString *text = g_string_new(NULL);

	if (debian)
		g_string_printf(text, "# Converted from Debian's %s %s, SHA-256 %s\n", debian->name,
				debian->version, debian->sha256);
	g_string_append_printf(text,
			       "pkgname = %s\npkgbase = %s\npkgver = %s\npkgdesc = %s\nbuilddate = %lld\n"
			       "packager = " STAGE0_PACKAGER "\nsize = %lld\narch = %s\n",
			       package->name, package->name, package->version, summary_of(package),
			       (long long)writer->newest, (long long)writer->installed_size, package->arch);
	if (debian && *debian->homepage)
		g_string_append_printf(text, "url = %s\n", debian->homepage);
	return text;
}

/* The start of a tar archive, without the mark of its end. */
static GByteArray *metadata_tar(const PackageWriter *writer, const Stage0Package *package)
{
	g_autoptr(GString) info = package_info(writer, package);
	g_autoptr(GByteArray) mtree = g_byte_array_new();
	g_autoptr(ArchiveWriter) gzip = memory_writer_new(mtree, ARCHIVE_FORMAT_RAW, true);
	GByteArray *bytes = g_byte_array_new();
	g_autoptr(ArchiveWriter) tar = memory_writer_new(bytes, ARCHIVE_FORMAT_TAR_GNUTAR, false);

	add_data(gzip, ".MTREE", writer->mtree->str, writer->mtree->len);
	archive_write_close(gzip);
	add_data(tar, ".PKGINFO", info->str, info->len);
	add_data(tar, ".MTREE", mtree->data, mtree->len);
	archive_write_close(tar);
	return g_byte_array_set_size(bytes, bytes->len - TAR_END_SIZE);
}

static bool join_frames(const PackageWriter *writer, const GByteArray *head, const char *path, GError **error)
{
	size_t capacity = ZSTD_compressBound(head->len);
	g_autofree char *frame = g_malloc(capacity);
	size_t size = ZSTD_compress(frame, capacity, head->data, head->len, 1);

	if (ZSTD_isError(size))
		return error_set(error, ERROR_HOST, "cannot compress %s: %s", path, ZSTD_getErrorName(size));
	g_auto(Fd) body = file_open(writer->body_path, O_RDONLY, 0, error);
	g_auto(Fd) whole = body < 0 ? -1 : file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0644, error);
	if (whole < 0)
		return false;
	return (fd_write_all(whole, frame, size) && fd_copy(body, whole, -1)) ||
	       error_set_errno(error, ERROR_HOST, "cannot write %s", path);
}

json_t *package_writer_finish(PackageWriter *writer, const Stage0Package *package, GError **error)
{
	g_autofree char *path = g_build_filename(writer->folder, "package", NULL);
	g_autoptr(GByteArray) head = metadata_tar(writer, package);

	if (archive_write_close(writer->body) != ARCHIVE_OK) {
		fail_to_write(writer, error);
		return NULL;
	}
	g_autofree char *sha256 = join_frames(writer, head, path, error) ? digest_of_file(path, error) : NULL;
	json_int_t size = file_size(path);
	if (!sha256 || !store_adopt(path, sha256, error))
		return NULL;
	json_t *receipt = json_object();
	receipt_sha256_set(receipt, sha256);
	receipt_size_set(receipt, size);
	receipt_installed_size_set(receipt, writer->installed_size);
	return receipt;
}

RepoPackage *stage0_package_entry(const Stage0Package *package)
{
	g_autofree char *file =
		g_strdup_printf("%s-%s-%s.pkg.tar.zst", package->name, package->version, package->arch);
	g_autoptr(GString) info = g_string_new(NULL);

	g_string_printf(info, "pkgname = %s\npkgver = %s\npkgdesc = %s\nsize = %lld\narch = %s\n",
			package->name, package->version, summary_of(package),
			(long long)receipt_installed_size(package->made), package->arch);
	for (unsigned i = 0; i < package->depends->len; i++)
		g_string_append_printf(info, "depend = %s\n", (char *)package->depends->pdata[i]);
	for (unsigned i = 0; i < package->provides->len; i++)
		g_string_append_printf(info, "provides = %s\n", (char *)package->provides->pdata[i]);
	return repo_package_describe(info->str, file, receipt_size(package->made),
				     receipt_sha256(package->made));
}
