/* From a .deb and its fixups to the entries of a pacman package. */
#include "root/stage0/package.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/settings.h"
#include "root/stage0/rules.h"
#include "store/store.h"

typedef struct {
	ArchiveReader *deb;
	char chunk[64 * 1024];
} Member;

static bool fail_to_read(ArchiveReader *archive, GError **error)
{
	const char *cause = archive_error_string(archive);

	return error_set(error, ERROR_HOST | error_cause_in(cause), "%s",
			 cause ? cause : "it has no data.tar");
}

static bool add_fixup(PackageWriter *writer, const Fixup *fixup, GError **error)
{
	g_autoptr(ArchiveEntry) entry = NULL;
	g_autofree char *data = NULL;

	if (fixup->kind == FIXUP_FOLDER) {
		entry = stage0_entry_new(fixup->path, S_IFDIR | fixup->mode, 0);
	} else if (fixup->kind == FIXUP_LINK) {
		entry = stage0_entry_new(fixup->path, S_IFLNK | 0777, 0);
		archive_entry_copy_symlink(entry, fixup->argument);
	} else if (fixup->kind == FIXUP_FILE) {
		g_autofree char *source = store_path(fixup->argument);
		size_t size;
		data = file_read(source, SETTINGS_SIZE_LIMIT, &size, error);
		if (!data)
			return false;
		entry = stage0_entry_new(fixup->path, S_IFREG | fixup->mode, size);
	}
	return !entry || package_writer_add(writer, entry, NULL, data, error);
}

static bool is_within(const char *path, const char *folder)
{
	return g_str_has_prefix(path, folder) && (!path[strlen(folder)] || path[strlen(folder)] == '/');
}

/* Where a file of the .deb goes, or NULL if it is left out. */
static char *place(const Stage0Package *package, const char *name)
{
	g_autofree char *rooted = g_strconcat("/./", name, NULL);
	g_autofree char *canonical = g_canonicalize_filename(rooted, NULL);
	g_autofree char *path = g_strdup(canonical + 1);

	/* Names that start with a dot are pacman's own, such as .INSTALL. */
	if (!*path || *path == '.')
		return NULL;
	/* The licence stays, where Arch keeps it, even if the documentation goes. */
	if (g_pattern_match_simple("usr/share/doc/*/copyright", path))
		return g_strdup_printf("usr/share/licenses/%s/copyright", package->name);
	for (unsigned i = 0; i < package->fixups->len; i++) {
		const Fixup *fixup = package->fixups->pdata[i];
		if (fixup->kind == FIXUP_DROP && g_pattern_match_simple(fixup->path, path))
			return NULL;
		if (fixup->kind == FIXUP_MOVE && is_within(path, fixup->path)) {
			g_autofree char *old = path;
			path = g_strconcat(fixup->argument, old + strlen(fixup->path), NULL);
		}
	}
	return g_steal_pointer(&path);
}

/* usr/bin/ip -> ../sbin/ip, once the two folders are one. */
static bool leads_to_itself(const Stage0Package *package, const char *name, const char *target,
			    const char *path)
{
	g_autofree char *folder = g_path_get_dirname(name);
	g_autofree char *joined = g_build_filename(*target == '/' ? "." : folder, target, NULL);
	g_autofree char *placed = place(package, joined);

	return g_strcmp0(placed, path) == 0;
}

static const Fixup *find_appendix(const Stage0Package *package, const char *path)
{
	for (unsigned i = package->fixups->len; i-- > 0;) {
		const Fixup *fixup = package->fixups->pdata[i];
		if (fixup->kind == FIXUP_APPEND && g_pattern_match_simple(fixup->path, path))
			return fixup;
	}
	return NULL;
}

static bool add_extended(PackageWriter *writer, ArchiveEntry *entry, ArchiveReader *tar, const Fixup *fixup,
			 GError **error)
{
	g_autofree char *source = store_path(fixup->argument);
	size_t size;
	g_autofree char *appendix = file_read(source, SETTINGS_SIZE_LIMIT, &size, error);
	g_autoptr(GString) text = g_string_new(NULL);
	char chunk[4096];
	la_ssize_t count;

	if (!appendix)
		return false;
	while ((count = archive_read_data(tar, chunk, sizeof(chunk))) > 0)
		g_string_append_len(text, chunk, count);
	if (count < 0)
		return fail_to_read(tar, error);
	g_string_append_len(text, appendix, size);
	archive_entry_set_size(entry, text->len);
	return package_writer_add(writer, entry, NULL, text->str, error);
}

static bool add_file(PackageWriter *writer, const Stage0Package *package, ArchiveReader *tar,
		     ArchiveEntry *found, GError **error)
{
	const char *name = archive_entry_pathname(found);
	const char *original = archive_entry_hardlink(found);
	mode_t type = original ? AE_IFREG : archive_entry_filetype(found);
	bool is_link = type == AE_IFLNK && archive_entry_symlink(found);
	int64_t size = type == AE_IFREG && !original ? archive_entry_size(found) : 0;
	g_autofree char *path = name ? place(package, name) : NULL;

	/* A rootless installation cannot make devices. */
	if (!path || !(type == AE_IFREG || type == AE_IFDIR || is_link))
		return true;
	if (is_link && leads_to_itself(package, name, archive_entry_symlink(found), path))
		return true;
	g_autoptr(ArchiveEntry) entry = stage0_entry_new(path, type | archive_entry_perm(found), size);
	archive_entry_set_uid(entry, archive_entry_uid(found));
	archive_entry_set_gid(entry, archive_entry_gid(found));
	archive_entry_set_mtime(entry, archive_entry_mtime(found), 0);
	if (original) {
		g_autofree char *placed = place(package, original);
		archive_entry_copy_hardlink(entry, placed ? placed : original);
	} else if (is_link) {
		archive_entry_copy_symlink(entry, archive_entry_symlink(found));
	}
	const Fixup *appendix = size > 0 ? find_appendix(package, path) : NULL;
	return appendix ? add_extended(writer, entry, tar, appendix, error)
			: package_writer_add(writer, entry, tar, NULL, error);
}

static la_ssize_t read_member(ArchiveReader *tar, void *data, const void **chunk)
{
	Member *member = data;
	la_ssize_t size = archive_read_data(member->deb, member->chunk, sizeof(member->chunk));

	if (size < 0)
		archive_copy_error(tar, member->deb);
	*chunk = member->chunk;
	return size;
}

static bool add_data_tar(PackageWriter *writer, const Stage0Package *package, ArchiveReader *deb,
			 GError **error)
{
	g_autofree Member *member = g_new(Member, 1);
	g_autoptr(ArchiveReader) tar = archive_read_new();
	ArchiveEntry *entry;
	int status;

	member->deb = deb;
	archive_read_support_format_tar(tar);
	archive_read_support_filter_xz(tar);
	archive_read_support_filter_gzip(tar);
	archive_read_support_filter_zstd(tar);
	archive_read_support_filter_bzip2(tar);
	if (archive_read_open(tar, member, NULL, read_member, NULL) != ARCHIVE_OK)
		return fail_to_read(tar, error);
	while ((status = archive_read_next_header(tar, &entry)) == ARCHIVE_OK || status == ARCHIVE_WARN)
		if (!add_file(writer, package, tar, entry, error))
			return false;
	return status == ARCHIVE_EOF || fail_to_read(tar, error);
}

static bool add_deb(PackageWriter *writer, const Stage0Package *package, const char *path, GError **error)
{
	g_autoptr(ArchiveReader) deb = archive_read_new();
	ArchiveEntry *entry;

	archive_read_support_format_ar(deb);
	if (archive_read_open_filename(deb, path, 256 * 1024) != ARCHIVE_OK)
		return fail_to_read(deb, error);
	while (archive_read_next_header(deb, &entry) == ARCHIVE_OK) {
		const char *name = archive_entry_pathname(entry);
		if (name && g_str_has_prefix(name, "data.tar"))
			return add_data_tar(writer, package, deb, error);
	}
	return fail_to_read(deb, error);
}

json_t *stage0_convert(const Stage0Package *package, const char *deb, const char *folder, GError **error)
{
	g_autoptr(Scratch) scratch = scratch_new(folder, error);
	g_autoptr(PackageWriter) writer = scratch ? package_writer_new(scratch, error) : NULL;
	bool ok = writer != NULL;

	/* The first entry of a path wins, so a fixup replaces Debian's file. */
	for (unsigned i = 0; ok && i < package->fixups->len; i++)
		ok = add_fixup(writer, package->fixups->pdata[i], error);
	ok = ok && (!deb || add_deb(writer, package, deb, error));
	json_t *made = ok ? package_writer_finish(writer, package, error) : NULL;
	if (!made)
		g_prefix_error(error, "cannot convert Debian's %s: ", package->name);
	return made;
}
